//! Writing a file only when someone opens it.
//!
//! Under a lease, the kernel holds up any `open` of a file, and signals the lease's holder.
#![expect(
    unsafe_code,
    reason = "neither the standard library nor rustix has leases, or waits for a signal"
)]

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, mpsc};
use std::thread;

use libc::{c_int, pid_t};
use parking_lot::Mutex;

/// From `fcntl.h`, where they are the same on every architecture.
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

type Write = Box<dyn FnOnce(&File) + Send>;

/// A file that has yet to be opened. Once this is dropped, it is never written.
pub(crate) struct PendingWrite(u64);

struct Leased {
    file: File,
    write: Write,
}

static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
static WAITING: Mutex<BTreeMap<u64, Leased>> = Mutex::new(BTreeMap::new());

/// The one thread that gets the signals, so that the process needs no handler for them.
static LISTENER: LazyLock<Option<pid_t>> = LazyLock::new(|| {
    let (tell, told) = mpsc::channel();
    let thread = thread::Builder::new().name("tocsin-inputs".into());
    thread.spawn(move || listen(&tell)).ok()?;
    told.recv().ok()
});

/// Has `write` called before the first `open` of `file` returns. `None` where the file system has no leases.
pub(crate) fn write_on_open(
    file: &File,
    write: impl FnOnce(&File) + Send + 'static,
) -> Option<PendingWrite> {
    let owner: [c_int; 2] = [F_OWNER_TID, (*LISTENER)?];
    let (file, write) = (file.try_clone().ok()?, Box::new(write));
    // The listener must find it if it is signalled at once.
    let mut waiting = WAITING.lock();
    // SAFETY: `owner` is laid out as `struct f_owner_ex`, and outlives the call.
    let is_leased = unsafe { libc::fcntl(file.as_raw_fd(), F_SETOWN_EX, owner.as_ptr()) } == 0
        && control(&file, libc::F_SETLEASE, libc::F_WRLCK) == 0;
    is_leased.then(|| {
        let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
        waiting.insert(key, Leased { file, write });
        PendingWrite(key)
    })
}

impl Drop for PendingWrite {
    fn drop(&mut self) {
        let _closed_after_unlocking = WAITING.lock().remove(&self.0);
    }
}

fn control(file: &File, command: c_int, argument: c_int) -> c_int {
    // SAFETY: the descriptor is open, and the commands for leases take no pointer.
    unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }
}

impl Leased {
    fn write_and_release(self) {
        (self.write)(&self.file);
        // Closing releases it too, but only once a child that is being started has closed its copy.
        control(&self.file, libc::F_SETLEASE, libc::F_UNLCK);
    }
}

fn listen(tell: &mpsc::Sender<pid_t>) {
    let mut signals = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: `sigemptyset` fills in the set before anything reads it.
    let signals = unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGIO);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
        signals.assume_init()
    };
    // SAFETY: the call takes no argument, and cannot fail.
    _ = tell.send(unsafe { libc::syscall(libc::SYS_gettid) } as pid_t);
    loop {
        // SAFETY: the set is filled in, and no details are asked for.
        unsafe { libc::sigwaitinfo(&signals, std::ptr::null_mut()) };
        // Signals that come together are merged, so every file is asked.
        let is_opened =
            |_: &u64, it: &mut Leased| control(&it.file, libc::F_GETLEASE, 0) != libc::F_WRLCK;
        let opened = Vec::from_iter(WAITING.lock().extract_if(.., is_opened));
        for (_, leased) in opened {
            // One large file must not hold up the others.
            let (give, take) = mpsc::channel();
            _ = thread::Builder::new().spawn(move || take.recv().map(Leased::write_and_release));
            if let Err(mpsc::SendError(leased)) = give.send(leased) {
                leased.write_and_release();
            }
        }
    }
}
