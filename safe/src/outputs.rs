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
///
/// An output under a [`Mask`](crate::Mask) that is off is *absent*. It keeps its position, but has
/// no tensor.
pub struct Outputs {
    infos: Arc<[ValueInfo]>,
    /// Each tensor, with its index in `infos`.
    tensors: List<(usize, Option<Tensor>)>,
}

impl Outputs {
    /// The output of that name, unless it is absent or there is none.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.tensors[self.position(name)?].1.as_ref()
    }

    /// Like [`get`](Self::get), but `None` means absent: a wrong name is an error.
    #[inline]
    pub fn try_get(&self, name: &str) -> Result<Option<&Tensor>> {
        match self.position(name) {
            Some(position) => Ok(self.tensors[position].1.as_ref()),
            None => fail!(
                InvalidArgument,
                "there is no output {name:?} among {self:?}"
            ),
        }
    }

    /// Removes the output of that name, to keep.
    pub fn take(&mut self, name: &str) -> Option<Tensor> {
        self.tensors.remove(self.position(name)?).1
    }

    /// Each output's name, and its tensor unless it is absent.
    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, Option<&Tensor>)> {
        let tensors = self.tensors.iter();
        tensors.map(|(index, tensor)| (self.infos[*index].name.as_str(), tensor.as_ref()))
    }

    /// The name and tensor of each output that is present.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.entries()
            .filter_map(|(name, tensor)| Some((name, tensor?)))
    }

    /// The tensors alone, of the outputs that are present.
    pub fn into_tensors(self) -> impl Iterator<Item = Tensor> {
        self.tensors.into_iter().filter_map(|(_, tensor)| tensor)
    }

    /// The number of outputs, absent ones included.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        self.entries().position(|(candidate, _)| candidate == name)
    }
}

/// Panics if there is no output of that name, or if it is absent.
impl Index<&str> for Outputs {
    type Output = Tensor;

    #[inline]
    #[track_caller]
    fn index(&self, name: &str) -> &Tensor {
        match self.try_get(name) {
            Ok(Some(tensor)) => tensor,
            Ok(None) => panic!("output {name:?} is absent, since its mask is off"),
            Err(error) => panic!("{error}"),
        }
    }
}

/// Panics past the end, or if the output is absent.
impl Index<usize> for Outputs {
    type Output = Tensor;

    #[inline]
    #[track_caller]
    fn index(&self, position: usize) -> &Tensor {
        match &self.tensors[position] {
            (_, Some(tensor)) => tensor,
            (index, None) => &self[self.infos[*index].name.as_str()],
        }
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.entries()).finish()
    }
}

/// The outputs that a run is asked for.
pub(crate) struct Selection {
    infos: Arc<[ValueInfo]>,
    indices: List<usize>,
}

impl Selection {
    /// With no names, it takes all that are not `carried`.
    #[inline]
    pub(crate) fn new(
        ports: &Ports,
        names: Option<&[&str]>,
        carried: impl Fn(usize) -> bool,
    ) -> Result<Self> {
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
            None => (0..infos.len()).filter(|&i| !carried(i)).collect(),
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
        let tensors = made
            .iter()
            .map(|&raw| (!raw.is_null()).then(|| Tensor(raw)));
        Outputs {
            tensors: self.indices.into_iter().zip(tensors).collect(),
            infos: self.infos,
        }
    }
}
