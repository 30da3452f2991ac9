use opsmith::Tensor;
use opsmith::rank::Rank;

fn main() {
    let (vector, cube) = (Tensor::<f32, _>::zeros([3]).unwrap(), Tensor::<f32, _>::zeros([3, 3, 3]).unwrap());
    let _ = opsmith::linalg::cholesky(&vector);
    let _: Tensor<i64, Rank<3>> = opsmith::arg_max(&cube, 0).unwrap();
    let _ = opsmith::data_format_vec_permute(&Tensor::<i32, _>::zeros([4, 2, 1]).unwrap());
}
