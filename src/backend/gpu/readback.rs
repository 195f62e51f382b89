//! Reading results from the device, while the host goes on with other work.

use std::sync::mpsc;

use super::device::{Gpu, TIMEOUT};
use crate::Result;

/// Pieces of a buffer on their way to the host.
pub struct Readback {
    staging: wgpu::Buffer,
    pieces: usize,
    piece_bytes: usize,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Readback {
    /// After all work so far, copies `count` values of type `T` from each of `firsts` in `buffer`.
    pub fn start<T>(gpu: &Gpu, buffer: &wgpu::Buffer, firsts: &[usize], count: usize) -> Self {
        let piece_bytes = count * size_of::<T>();
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = gpu.buffer("readback", firsts.len() * piece_bytes, usage);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        for (index, first) in firsts.iter().enumerate() {
            let [from, to] = [first * size_of::<T>(), index * piece_bytes].map(|at| at as u64);
            encoder.copy_buffer_to_buffer(buffer, from, &staging, to, piece_bytes as u64);
        }
        let submission = gpu.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        Self { staging, pieces: firsts.len(), piece_bytes, submission, mapped }
    }

    /// Waits for the copy, and appends each piece to the next of `tables`.
    pub fn append_to<'a, T: bytemuck::Pod>(
        self,
        gpu: &Gpu,
        tables: impl IntoIterator<Item = &'a mut Vec<T>>,
    ) -> Result<()> {
        gpu.wait(self.submission)?;
        // Another thread that polls may be the one to run the callback.
        let mapped = self.mapped.recv_timeout(TIMEOUT).map_err(|error| gpu.failure(error))?;
        mapped.map_err(|error| gpu.failure(error))?;
        let view = self.staging.get_mapped_range(..).map_err(|error| gpu.failure(error))?;
        for (index, table) in (0..self.pieces).zip(tables) {
            let piece = &view[index * self.piece_bytes..][..self.piece_bytes];
            table.extend_from_slice(bytemuck::cast_slice(piece));
        }
        Ok(())
    }
}
