//! Ops that find, rank and generate positions.

mod arg_max;
mod data_format;
mod in_top_k;
mod lin_space;
mod range;
mod top_k;

pub use arg_max::{ArgMax, ArgMin, arg_max, arg_min};
pub use data_format::{DataFormatDimMap, DataFormatVecPermute, data_format_dim_map, data_format_vec_permute};
pub use in_top_k::{InTopK, InTopKV1, TopKHit, in_top_k, in_top_k_v1, top_k_hit};
pub use lin_space::{LinSpace, lin_space};
pub use range::{Range, range};
pub use top_k::{TopK, TopKAlong, top_k, top_k_along};
