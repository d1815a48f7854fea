//! A device whose work happens only when somebody waits for it. Its memory holds each byte
//! inverted, so code that reads it directly gets wrong values.

use std::alloc::{self, Layout};
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, Once};

use tenon::{CopyKind, Device, Driver, Error, ErrorKind, Result};

const KIND: i32 = 1000;

/// Allocations of these sizes fail.
pub const TOO_LARGE: usize = 4001;
pub const PANICS: usize = 4002;

/// A device that no other test uses.
pub fn delayed_device() -> Device {
    static REGISTER: Once = Once::new();
    static NEXT: AtomicI32 = AtomicI32::new(0);
    REGISTER.call_once(|| Device::register(KIND, "delayed", |_| Ok(Delayed::default())).unwrap());
    Device::new(KIND, NEXT.fetch_add(1, Ordering::Relaxed))
}

/// All streams share one queue, which orders them more than is needed.
#[derive(Default)]
pub struct Delayed(Mutex<State>);

#[derive(Default)]
struct State {
    queue: VecDeque<Box<dyn FnOnce() + Send>>,
    done: usize,
    layouts: HashMap<usize, Layout>,
}

// SAFETY: allocations come from the global allocator, and every wait runs the queue in order.
unsafe impl Driver for Delayed {
    type Stream = ();
    /// The number of jobs that precede it.
    type Fence = usize;

    fn allocate(&self, _: Option<&()>, bytes: usize) -> Result<*mut u8> {
        match bytes {
            TOO_LARGE => return Err(Error::new(ErrorKind::OutOfMemory, "the device is full")),
            PANICS => panic!("the driver is broken"),
            _ => {}
        }
        let layout = Layout::from_size_align(bytes.max(1), 64).unwrap();
        // SAFETY: the size is not zero.
        let data = unsafe { alloc::alloc(layout) };
        self.0.lock().unwrap().layouts.insert(data as usize, layout);
        Ok(data)
    }

    unsafe fn deallocate(&self, _: Option<&()>, data: *mut u8) {
        let (mut state, address) = (self.0.lock().unwrap(), data as usize);
        let layout = state.layouts.remove(&address).unwrap();
        // SAFETY: it was allocated with this layout, and earlier work comes first in the queue.
        state.queue.push_back(Box::new(move || unsafe {
            alloc::dealloc(address as *mut u8, layout)
        }));
    }

    unsafe fn copy(
        &self,
        _: Option<&()>,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        kind: CopyKind,
    ) -> Result<()> {
        let (to, from) = (to as usize, from as usize);
        let mask = if kind == CopyKind::WithinDevice {
            0
        } else {
            0xff
        };
        self.0.lock().unwrap().queue.push_back(Box::new(move || {
            for index in 0..bytes {
                // SAFETY: both ranges are valid until the copy has finished.
                unsafe { *((to + index) as *mut u8) = *((from + index) as *const u8) ^ mask };
            }
        }));
        Ok(())
    }

    fn create_stream(&self) -> Result<()> {
        Ok(())
    }

    fn sync_stream(&self, _: Option<&()>) -> Result<()> {
        self.sync_device()
    }

    fn sync_device(&self) -> Result<()> {
        self.finish_fence(&self.record_fence(None)?)
    }

    fn record_fence(&self, _: Option<&()>) -> Result<usize> {
        let state = self.0.lock().unwrap();
        Ok(state.done + state.queue.len())
    }

    fn query_fence(&self, fence: &usize) -> Result<bool> {
        Ok(self.0.lock().unwrap().done >= *fence)
    }

    fn finish_fence(&self, fence: &usize) -> Result<()> {
        let mut state = self.0.lock().unwrap();
        while state.done < *fence {
            state.queue.pop_front().unwrap()();
            state.done += 1;
        }
        Ok(())
    }

    fn wait_fence(&self, _: Option<&()>, _: &usize) -> Result<()> {
        Ok(())
    }
}
