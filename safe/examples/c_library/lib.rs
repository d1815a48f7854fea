//! The operator `example.Rank`, written in Rust for C programs. `build.rs` writes its header with
//! cbindgen, `main.c` uses it, and `cargo test -p tenon-rank` builds and runs the two together.

use tenon::sys::tn_custom_op;
use tenon::{
    DType, Error, ErrorKind, Operands, Operator, OperatorNode, Output, Result, TensorView,
};

/// The order in which scores are ranked.
#[repr(C)]
pub enum RankOrder {
    /// The lowest score has rank 0.
    Ascending,
    /// The highest score has rank 0.
    Descending,
}

struct Rank(RankOrder);

impl Operator for Rank {
    const DOMAIN: &str = "example";
    const NAME: &str = "Rank";

    fn infer_types(&self, _: &OperatorNode, inputs: &Operands<DType>) -> Result<Vec<DType>> {
        match inputs[0] {
            DType::F32 => Ok(vec![DType::I64]),
            other => Err(Error::new(
                ErrorKind::TypeMismatch,
                format!("scores must be f32, not {other}"),
            )),
        }
    }

    fn run(
        &self,
        _: &OperatorNode,
        inputs: &Operands<TensorView>,
        outputs: &mut [Output],
    ) -> Result<()> {
        let scores: &[f32] = inputs[0].as_slice()?;
        if scores.iter().any(|score| score.is_nan()) {
            return Err(Error::new(ErrorKind::InvalidArgument, "NaN has no rank"));
        }
        let mut order: Vec<usize> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| match self.0 {
            RankOrder::Ascending => scores[a].total_cmp(&scores[b]),
            RankOrder::Descending => scores[b].total_cmp(&scores[a]),
        });
        let ranks: &mut [i64] = outputs[0].as_mut_slice()?;
        for (rank, index) in (0..).zip(order) {
            ranks[index] = rank;
        }
        Ok(())
    }
}

/// Describes example.Rank, which gives each f32 score its i64 place among all of them. Pass the
/// result to tn_custom_ops_add once.
#[unsafe(no_mangle)]
pub extern "C" fn rank_operator(order: RankOrder) -> tn_custom_op {
    // The library refuses a description of zeros.
    tenon::export_operator(Rank(order)).unwrap_or_default()
}
