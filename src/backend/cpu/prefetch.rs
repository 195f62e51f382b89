//! Asking for memory ahead of its use.

use std::collections::VecDeque;
use std::ops::Range;

use prefetch_index::prefetch_index;

/// In bytes.
const LINE: usize = 64;
/// The lines that a queue asks for at a time. A core can wait for about 20 at once.
const PACE: usize = 17;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// Other cores that have read the memory must first give up their copies.
    Write,
}

#[inline(always)]
pub fn prefetch<T>(row: &[T], access: Access) {
    prefetch_lines(addresses(row), access);
}

/// Memory to fetch a little at a time while products run. A step's weights and state exceed a core's
/// own cache, and asking for many lines at once would stall the core.
#[derive(Default)]
pub struct PrefetchQueue(VecDeque<(Range<usize>, Access)>);

impl PrefetchQueue {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn push(&mut self, floats: &[f32], access: Access) {
        self.0.push_back((addresses(floats), access));
    }

    /// For memory that is needed sooner than all that is queued.
    #[inline(always)]
    pub fn push_front(&mut self, floats: &[f32], access: Access) {
        self.0.push_front((addresses(floats), access));
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        let mut bytes = PACE * LINE;
        while let Some((rest, access)) = self.0.front_mut() {
            if bytes < rest.len() {
                let end = rest.start + bytes;
                return prefetch_lines(std::mem::replace(&mut rest.start, end)..end, *access);
            }
            bytes -= rest.len();
            prefetch_lines(rest.clone(), *access);
            self.0.pop_front();
        }
    }
}

#[inline(always)]
fn addresses<T>(row: &[T]) -> Range<usize> {
    row.as_ptr().addr()..row.as_ptr().addr() + size_of_val(row)
}

#[inline(always)]
fn prefetch_lines(addresses: Range<usize>, access: Access) {
    for address in addresses.step_by(LINE) {
        match access {
            // SAFETY: this is only a hint, which changes no memory and never faults.
            #[cfg(target_arch = "x86_64")]
            Access::Write => unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly))
            },
            _ => {
                // The index may lie outside the slice.
                let origin: &[u8] = &[];
                prefetch_index(origin, address.wrapping_sub(origin.as_ptr().addr()));
            }
        }
    }
}
