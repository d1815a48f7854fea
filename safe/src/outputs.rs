use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Tensor, ValueInfo};

/// The tensors that a run made, in the order asked for. Index them by name or by position. They do
/// not keep the model alive.
pub struct Outputs {
    pub(crate) infos: Arc<[ValueInfo]>,
    /// Each tensor, with its index in `infos`.
    pub(crate) tensors: SmallVec<[(usize, Tensor); 4]>,
}

impl Outputs {
    /// The output of that name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.position(name).map(|position| &self[position])
    }

    /// Removes the output of that name, to keep.
    pub fn take(&mut self, name: &str) -> Option<Tensor> {
        self.position(name)
            .map(|position| self.tensors.remove(position).1)
    }

    /// Each output's name and tensor.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        let tensors = self.tensors.iter();
        tensors.map(|(index, tensor)| (self.infos[*index].name.as_str(), tensor))
    }

    /// The tensors alone.
    pub fn into_tensors(self) -> impl ExactSizeIterator<Item = Tensor> {
        self.tensors.into_iter().map(|(_, tensor)| tensor)
    }

    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        self.iter().position(|(candidate, _)| candidate == name)
    }
}

/// Panics if there is no output of that name.
impl Index<&str> for Outputs {
    type Output = Tensor;

    #[inline]
    #[track_caller]
    fn index(&self, name: &str) -> &Tensor {
        match self.get(name) {
            Some(tensor) => tensor,
            None => panic!("there is no output {name:?} among {self:?}"),
        }
    }
}

impl Index<usize> for Outputs {
    type Output = Tensor;

    #[inline]
    fn index(&self, position: usize) -> &Tensor {
        &self.tensors[position].1
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
