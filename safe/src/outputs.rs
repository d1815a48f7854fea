use std::ffi::c_char;
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use crate::error::fail;
use crate::ffi::List;
use crate::model::Ports;
use crate::{Result, Tensor, ValueInfo, sys};

/// The tensors that a run made, in the order asked for. Index them by name or by position. They do
/// not keep the model alive.
pub struct Outputs {
    infos: Arc<[ValueInfo]>,
    /// Each tensor, with its index in `infos`.
    tensors: List<(usize, Tensor)>,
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

/// The outputs that a run is asked for.
pub(crate) struct Selection {
    infos: Arc<[ValueInfo]>,
    indices: List<usize>,
}

impl Selection {
    #[inline]
    pub(crate) fn new(ports: &Ports, names: Option<&[&str]>) -> Result<Self> {
        let infos = ports.infos.clone();
        let find = |(position, name): (usize, &&str)| match ports.find(name, position) {
            Some(index) => Ok(index),
            None => {
                let known: Vec<_> = infos.iter().map(|info| &info.name).collect();
                fail!(
                    InvalidArgument,
                    "the model has no output {name:?}; it has {known:?}"
                )
            }
        };
        let indices = match names {
            Some(names) => names.iter().enumerate().map(find).collect::<Result<_>>()?,
            None => (0..infos.len()).collect(),
        };
        Ok(Self { infos, indices })
    }

    #[inline]
    pub(crate) fn names(&self, ports: &Ports) -> List<*const c_char> {
        self.indices
            .iter()
            .map(|&index| ports.names[index])
            .collect()
    }

    /// Takes over the references that a successful run gave.
    #[inline]
    pub(crate) fn own(self, made: &[*mut sys::tn_tensor]) -> Outputs {
        let made = self
            .indices
            .iter()
            .zip(made)
            .filter(|(_, raw)| !raw.is_null());
        Outputs {
            tensors: made.map(|(&index, &raw)| (index, Tensor(raw))).collect(),
            infos: self.infos,
        }
    }
}
