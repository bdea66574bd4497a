//! How large a report may be, going by what became of the last ones.

use std::time::Duration;

/// Encoded, this is under the 1 MiB of many proxies.
const LARGEST: usize = 512 * 1024;

/// Refusals make a report no smaller than this, unless it still has several items.
const SMALLEST: usize = 1024;

/// Silence makes it no smaller than this, which gets through a very slow link.
const SMALLEST_UNANSWERED: usize = 16 * 1024;

/// If a report was answered within this, one of twice its size will be answered in time too.
const QUICK: Duration = Duration::from_secs(2);

pub(super) struct ReportSize {
    /// A report takes no more once it has this much.
    pub(super) bytes: usize,
    /// Twice this has been refused, unless it is the largest.
    ceiling: usize,
}

impl Default for ReportSize {
    fn default() -> Self {
        Self {
            bytes: LARGEST,
            ceiling: LARGEST,
        }
    }
}

impl ReportSize {
    pub(super) fn is_smallest(&self) -> bool {
        self.bytes <= SMALLEST
    }

    pub(super) fn answered(&mut self, after: Duration) {
        if after < QUICK {
            self.bytes = self.ceiling.min(self.bytes * 2);
        }
    }

    /// Halving finds the size that a proxy takes, or else the item that is at fault.
    pub(super) fn refused(&mut self) {
        self.bytes /= 2;
        self.ceiling = self.bytes;
    }

    /// The link may be too slow for it, or a proxy may hang up in place of refusing it.
    pub(super) fn unanswered(&mut self) {
        self.bytes = SMALLEST_UNANSWERED.max(self.bytes / 2).min(self.bytes);
    }
}
