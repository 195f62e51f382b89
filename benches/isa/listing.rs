//! Counting in the assembly of AMD's cards.

use std::collections::HashMap;
use std::ops::RangeInclusive;

pub struct Listing<'a> {
    /// Each instruction with its operands.
    instructions: Vec<&'a str>,
    /// From each label to the last branch back to it.
    loops: Vec<RangeInclusive<usize>>,
}

/// What one pass through a loop does.
pub struct Counts {
    pub instructions: usize,
    pub fmas: usize,
    /// From device memory, in units of 16 bytes for each thread.
    pub loads: f64,
}

fn name(instruction: &str) -> &str {
    instruction.split_whitespace().next().unwrap_or_default()
}

fn is_fma(instruction: &str) -> bool {
    let name = name(instruction);
    ["v_fma_f32", "v_fmac_f32", "v_mac_f32", "v_mad_f32"].iter().any(|fma| name.starts_with(fma))
}

/// The bytes that a thread loads from device memory.
fn loaded_bytes(instruction: &str) -> usize {
    match name(instruction).strip_prefix("buffer_load_") {
        Some("dwordx4" | "b128") => 16,
        Some("dwordx3" | "b96") => 12,
        Some("dwordx2" | "b64") => 8,
        Some(_) => 4,
        None => 0,
    }
}

impl<'a> Listing<'a> {
    pub fn parse(assembly: &'a str) -> Self {
        let mut instructions = Vec::new();
        let mut labels = HashMap::new();
        let mut loops = HashMap::new();
        for line in assembly.lines().filter_map(|line| line.split(';').next()).map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, instructions.len());
            } else if line.starts_with(char::is_alphabetic) {
                let target = line.split_whitespace().nth(1).and_then(|label| labels.get(label));
                if let Some(&start) = target.filter(|_| name(line).contains("branch")) {
                    loops.insert(start, instructions.len());
                }
                instructions.push(line);
            }
        }
        let mut loops: Vec<_> = loops.into_iter().map(|(start, end)| start..=end).collect();
        loops.sort_by_key(|range| *range.start());
        Self { instructions, loops }
    }

    fn count(&self, range: &RangeInclusive<usize>) -> Counts {
        let body = &self.instructions[range.clone()];
        Counts {
            instructions: body.len(),
            fmas: body.iter().filter(|it| is_fma(it)).count(),
            loads: body.iter().map(|it| loaded_bytes(it)).sum::<usize>() as f64 / 16.0,
        }
    }

    /// Of the loops that hold no other, the one with the most multiply-adds; of equals, the longest.
    pub fn inner_loop(&self) -> Option<Counts> {
        let is_innermost = |outer: &&RangeInclusive<usize>| {
            !self.loops.iter().any(|other| other != *outer && outer.contains(other.start()))
        };
        let counts = self.loops.iter().filter(is_innermost).map(|range| self.count(range));
        counts.filter(|it| it.loads > 0.0).max_by_key(|it| (it.fmas, it.instructions))
    }
}
