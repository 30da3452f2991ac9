"""Arrays on CUDA and OpenCL devices. Nothing here touches a driver until a device is asked for.

Within a call, every array is a `DeviceView` of one `Queue`, and all work goes on that queue's stream.
"""
