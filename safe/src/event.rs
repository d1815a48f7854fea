use crate::{Result, ffi, panic, sys};

/// How far an [`Event`] has got.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum EventState {
    /// Not recorded yet.
    Initialized,
    /// Recorded after work that has not finished.
    Scheduled,
    /// That work has finished.
    Succeeded,
    /// It was recorded with an error, or its device failed.
    Failed,
}

/// A point in a stream's work, which [`Context::record`](crate::Context::record) sets.
#[derive(Debug)]
pub struct Event(pub(crate) *mut sys::tn_event);

// SAFETY: any threads may use an event at once.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// An event that is not recorded yet.
    pub fn new() -> Result<Self> {
        // SAFETY: the pointer is valid for the call.
        ffi::create(|event| unsafe { sys::tn_event_create(event) }).map(Self)
    }

    /// The state now. It never blocks.
    pub fn query(&self) -> EventState {
        // SAFETY: the event is alive.
        let state = unsafe { sys::tn_event_query(self.0) };
        panic::resume();
        match state {
            sys::TN_EVENT_INITIALIZED => EventState::Initialized,
            sys::TN_EVENT_SCHEDULED => EventState::Scheduled,
            sys::TN_EVENT_SUCCEEDED => EventState::Succeeded,
            _ => EventState::Failed,
        }
    }

    /// Blocks until a recorded event has ended. A failed one gives its message.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the event is alive.
        ffi::check(unsafe { sys::tn_event_finish(self.0) })
    }

    /// Makes the event initialized again, from any state.
    pub fn reset(&self) {
        // SAFETY: the event is alive.
        unsafe { sys::tn_event_reset(self.0) };
        panic::resume();
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the event's only owner.
        unsafe { sys::tn_event_release(self.0) };
        panic::resume();
    }
}
