//! What a child and the server tell each other during a start. Nothing here locks or allocates.

#![expect(unsafe_code, reason = "the standard library cannot share memory")]
#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only Linux's children use it all")
)]

use std::io;
use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};

use rustix::process::Pid;

use super::Stage;
use crate::restrictions::Setting;

/// All zeros is its default.
#[derive(Default)]
pub(crate) struct Progress {
    stage: AtomicU8,
    /// The child, until its program is loaded; otherwise 0.
    child: AtomicI32,
    pub(super) is_abandoned: AtomicBool,
    /// The number of the error that kept the child from starting; otherwise 0.
    pub(crate) error: AtomicI32,
    /// The setting that the error is about; otherwise 0.
    refused: AtomicU8,
}

impl Progress {
    /// Notes the next stage, and says whether to go on.
    #[must_use]
    pub(crate) fn reach(&self, stage: Stage) -> bool {
        self.stage.store(stage as u8, SeqCst);
        !self.is_abandoned.load(SeqCst)
    }

    /// This comes before a child's next stage, so it either sees that it is given up or is killed.
    pub(crate) fn set_child(&self, child: Option<Pid>) {
        self.child.store(Pid::as_raw(child), SeqCst);
    }

    pub(crate) fn set_refused(&self, setting: Setting) {
        self.refused.store(setting as u8, SeqCst);
    }

    pub(crate) fn refused(&self) -> Option<Setting> {
        let refused = self.refused.load(SeqCst);
        Setting::ALL.into_iter().find(|&it| it as u8 == refused)
    }

    pub(super) fn stage(&self) -> Stage {
        Stage::ALL[usize::from(self.stage.load(SeqCst))]
    }

    pub(super) fn child(&self) -> Option<Pid> {
        Pid::from_raw(self.child.load(SeqCst))
    }
}

/// A [`Progress`] that a child still shares when the rest of its memory is a copy.
pub(super) struct Mapped(*mut Progress);

const BYTES: usize = size_of::<Progress>();

// SAFETY: it owns what it points to, which is only atomics.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Mapped {
    pub(super) fn new() -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANON;
        // SAFETY: the system chooses the address, so nothing is replaced.
        match unsafe { libc::mmap(std::ptr::null_mut(), BYTES, access, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(Self(address.cast())),
        }
    }
}

impl Deref for Mapped {
    type Target = Progress;

    fn deref(&self) -> &Progress {
        // SAFETY: a new mapping is aligned and all zeros, and lasts until `self` is dropped.
        unsafe { &*self.0 }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: no borrow of it is left.
        unsafe { libc::munmap(self.0.cast(), BYTES) };
    }
}
