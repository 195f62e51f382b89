//! The two forms in which a product's factors lie in memory.

/// Rows of floats, which a product checks once and then reads unchecked.
///
/// # Safety
///
/// If `holds([rows, columns])`, then `row(index)` points to `columns` floats for each index below `rows`.
pub unsafe trait Matrix: Copy {
    /// Whether the memory has this shape. A product reads whole registers, and so a row's padding.
    fn holds(self, shape: [usize; 2]) -> bool;

    /// # Safety
    ///
    /// The matrix holds this row.
    unsafe fn row(self, index: usize) -> *const f32;
}

/// The first `width` floats from each of `starts` in `floats`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub floats: &'a [f32],
    pub starts: &'a [usize],
    pub width: usize,
}

// SAFETY: `holds` tests the greatest of the starts.
unsafe impl Matrix for Rows<'_> {
    #[inline(always)]
    fn holds(self, [rows, columns]: [usize; 2]) -> bool {
        let greatest = self.starts.iter().fold(0, |greatest, &start| start.max(greatest));
        rows <= self.starts.len() && greatest.saturating_add(columns) <= self.floats.len()
    }

    #[inline(always)]
    unsafe fn row(self, index: usize) -> *const f32 {
        // SAFETY: the caller's promise.
        unsafe { self.floats.as_ptr().add(*self.starts.get_unchecked(index)) }
    }
}

/// A row starts every `stride` floats.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub floats: &'a [f32],
    pub stride: usize,
}

// SAFETY: `holds` tests the last row.
unsafe impl Matrix for Strided<'_> {
    #[inline(always)]
    fn holds(self, [rows, columns]: [usize; 2]) -> bool {
        let last = rows.saturating_sub(1).saturating_mul(self.stride);
        last.saturating_add(columns) <= self.floats.len()
    }

    #[inline(always)]
    unsafe fn row(self, index: usize) -> *const f32 {
        // SAFETY: the caller's promise.
        unsafe { self.floats.as_ptr().add(index * self.stride) }
    }
}
