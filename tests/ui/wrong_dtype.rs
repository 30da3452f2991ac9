use opsmith::Tensor;
use opsmith::dtype::c64;

fn main() {
    let _ = opsmith::linalg::cholesky(&Tensor::<i32, _>::zeros([3, 3]).unwrap());
    let _ = opsmith::arg_max(&Tensor::<c64, _>::zeros([3]).unwrap(), 0);
}
