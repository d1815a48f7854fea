use std::ffi::c_char;
use std::fmt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::fail;
use crate::ffi::{self, Strings};
use crate::thread_pool::SharedPool;
use crate::{CustomOps, Device, Error, Graph, GraphRef, Result, ThreadPool, ValueInfo, panic, sys};

/// How much accuracy products may trade for speed.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum Precision {
    /// Float32 accuracy.
    #[default]
    Exact,
    /// Each product is at least as accurate as TF32.
    Fast,
}

impl Precision {
    pub(crate) fn raw(self) -> sys::tn_precision {
        match self {
            Self::Exact => sys::TN_PRECISION_EXACT,
            Self::Fast => sys::TN_PRECISION_FAST,
        }
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "exact" => Ok(Self::Exact),
            "fast" => Ok(Self::Fast),
            _ => fail!(
                InvalidArgument,
                "unknown precision {text:?}: expected exact or fast"
            ),
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Fast => "fast",
        })
    }
}

/// The setters that the options of a model and of a handle share.
macro_rules! compute_options {
    () => {
        /// The most threads that take part in one run. The default, 0, is one per usable core.
        pub fn threads(mut self, threads: usize) -> Self {
            self.threads = threads;
            self
        }

        /// The default is [`Precision::Exact`].
        pub fn precision(mut self, precision: Precision) -> Self {
            self.precision = precision;
            self
        }

        /// Times the algorithms for each new set of shapes, and takes the fastest. Results may
        /// then differ in their last bits from one process to the next.
        pub fn tune(mut self, tune: bool) -> Self {
            self.tune = tune;
            self
        }

        /// Tunes, and remembers the winners in this file. One that is not a current cache is
        /// replaced.
        pub fn tuning_cache(mut self, path: impl Into<PathBuf>) -> Self {
            self.tuning_cache = Some(path.into());
            self
        }
    };
}
pub(crate) use compute_options;

/// How to load or compile a [`Model`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelOptions {
    threads: usize,
    device: Device,
    precision: Precision,
    no_optimize: bool,
    memory_limit: usize,
    tune: bool,
    tuning_cache: Option<PathBuf>,
    external_data_folder: Option<PathBuf>,
    overridable: Vec<String>,
    custom_ops: Option<CustomOps>,
    pool: Option<SharedPool>,
}

impl ModelOptions {
    compute_options!();

    /// Where the model runs. The default is the CPU.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// With `false`, the nodes run as they are written.
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.no_optimize = !optimize;
        self
    }

    /// The most host memory, in bytes, that one runner holds during a run, for intermediate values
    /// and new outputs. A run that needs more fails with [`LimitExceeded`](crate::ErrorKind::LimitExceeded). The default, 0,
    /// is three quarters of the machine's memory, or of its container's.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// Where a model that is loaded from memory has its external data.
    pub fn external_data_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.external_data_folder = Some(folder.into());
        self
    }

    /// Names initializers that the file also lists as inputs. These become inputs that a run may
    /// give or omit. All other initializers are constants, which are folded and packed.
    pub fn overridable(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.overridable.extend(names.into_iter().map(Into::into));
        self
    }

    /// The custom operators that an ONNX file may use. A built graph has its own.
    pub fn custom_ops(mut self, operators: &CustomOps) -> Self {
        self.custom_ops = Some(operators.clone());
        self
    }

    /// Runs on this pool in place of the library's.
    pub fn thread_pool(mut self, pool: Arc<dyn ThreadPool>) -> Self {
        self.pool = Some(SharedPool(pool));
        self
    }

    /// Loads an ONNX file. Afterwards the model no longer depends on it.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the path and the options are valid for the call.
        self.create(|options, model| unsafe { sys::tn_model_load(path.as_ptr(), options, model) })
    }

    /// Loads the bytes of an ONNX file. Afterwards the model no longer depends on them.
    pub fn load_memory(&self, bytes: &[u8]) -> Result<Model> {
        // SAFETY: the bytes and the options are valid for the call.
        self.create(|options, model| unsafe {
            sys::tn_model_load_memory(bytes.as_ptr().cast(), bytes.len(), options, model)
        })
    }

    /// Compiles a graph. Afterwards the model no longer depends on it.
    pub fn compile(&self, graph: &Graph) -> Result<Model> {
        // SAFETY: the graph and the options are valid for the call.
        self.create(|options, model| unsafe { sys::tn_model_compile(graph.root, options, model) })
    }

    fn create(
        &self,
        call: impl FnOnce(&sys::tn_model_options, &mut *mut sys::tn_model) -> sys::tn_status,
    ) -> Result<Model> {
        let mut strings = Strings::default();
        let external_data_folder = strings.add_path(self.external_data_folder.as_deref())?;
        let tuning_cache = strings.add_path(self.tuning_cache.as_deref())?;
        let overridable = self.overridable.iter().map(|name| strings.add(name));
        let overridable = overridable.collect::<Result<Vec<_>>>()?;
        // The call consumes its release on every path.
        let pool = self.pool.as_ref().map(SharedPool::to_raw);
        let options = sys::tn_model_options {
            size: size_of::<sys::tn_model_options>(),
            threads: self.threads,
            device: self.device.raw(),
            precision: self.precision.raw(),
            no_optimize: self.no_optimize,
            memory_limit: self.memory_limit,
            tune: self.tune,
            tuning_cache,
            external_data_folder,
            overridable: overridable.as_ptr(),
            overridable_count: overridable.len(),
            custom_ops: CustomOps::raw(self.custom_ops.as_ref()),
            thread_pool: pool.as_ref().map_or(ptr::null(), ptr::from_ref),
        };
        let raw = ffi::create(|model| call(&options, model))?;
        // SAFETY: the model was just made, and `Compiled` keeps it alive beside its ports.
        let (inputs, outputs) = unsafe {
            (
                Ports::new(raw, sys::tn_model_inputs),
                Ports::new(raw, sys::tn_model_outputs),
            )
        };
        Ok(Model(Arc::new(Compiled {
            raw,
            inputs,
            outputs,
        })))
    }
}

/// A compiled graph. It is immutable: clones share one copy of the weights, and any number of
/// threads may run it at once.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub(crate) raw: *mut sys::tn_model,
    pub(crate) inputs: Ports,
    pub(crate) outputs: Ports,
}

// SAFETY: the model and the names that it owns are immutable, and any thread may run or release it.
unsafe impl Send for Compiled {}
// SAFETY: as above.
unsafe impl Sync for Compiled {}

/// A model's inputs or its outputs, beside its own C strings, so that a run makes none.
pub(crate) struct Ports {
    pub(crate) infos: Arc<[ValueInfo]>,
    pub(crate) names: Vec<*const c_char>,
}

impl Ports {
    /// # Safety
    /// `model` outlives the result, and `list` is one of its two listings.
    unsafe fn new(
        model: *const sys::tn_model,
        list: unsafe extern "C" fn(*const sys::tn_model, *mut usize) -> *const sys::tn_value_info,
    ) -> Self {
        let mut count = 0;
        // SAFETY: the caller's promise.
        unsafe {
            let first = list(model, &mut count);
            let raw = ffi::list(first, count);
            Self {
                infos: raw.iter().map(|info| ValueInfo::from_raw(info)).collect(),
                names: raw.iter().map(|info| info.name).collect(),
            }
        }
    }

    /// Looks at `guess` first, so that names given in order cost one comparison each.
    #[inline]
    pub(crate) fn find(&self, name: &str, guess: usize) -> Option<usize> {
        match self.infos.get(guess) {
            Some(info) if info.name == name => Some(guess),
            _ => self.infos.iter().position(|info| info.name == name),
        }
    }

    /// A name that is not a port's goes to the library as it is, to be accepted or explained.
    #[inline]
    pub(crate) fn c_name(
        &self,
        name: &str,
        guess: usize,
        unknown: &mut Strings,
    ) -> Result<*const c_char> {
        match self.find(name, guess) {
            Some(index) => Ok(self.names[index]),
            None => unknown.add(name),
        }
    }
}

impl Model {
    /// The default options, to change before loading.
    pub fn options() -> ModelOptions {
        ModelOptions::default()
    }

    /// Loads an ONNX file with the default options.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().load(path)
    }

    /// Loads the bytes of an ONNX file with the default options.
    pub fn load_memory(bytes: &[u8]) -> Result<Self> {
        Self::options().load_memory(bytes)
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> &[ValueInfo] {
        &self.0.inputs.infos
    }

    /// Whether a run may omit this input, since it is an [overridable](ModelOptions::overridable)
    /// initializer.
    pub fn has_default(&self, input: &str) -> bool {
        self.0.inputs.find(input, 0).is_some_and(|index| {
            // SAFETY: the model is alive.
            !unsafe { sys::tn_model_input_default(self.0.raw, index) }.is_null()
        })
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> &[ValueInfo] {
        &self.0.outputs.infos
    }

    /// The graph after rewriting.
    pub fn graph(&self) -> GraphRef<'_> {
        // SAFETY: the graph is immutable, and lives as long as the model.
        unsafe { GraphRef::from_raw(sys::tn_model_graph(self.0.raw)) }
    }

    /// Gives back the plans and the working memory that no run is using.
    pub fn trim(&self) {
        // SAFETY: the model is alive, and any thread may trim it at any time.
        unsafe { sys::tn_model_trim(self.0.raw) }
    }

    /// The bytes that the weights take, on all devices.
    pub fn weight_bytes(&self) -> usize {
        // SAFETY: the model is alive.
        unsafe { sys::tn_model_weight_bytes(self.0.raw) }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish()
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        // SAFETY: this gives up its one reference.
        unsafe { sys::tn_model_release(self.raw) };
        panic::resume();
    }
}
