//! Tables of 8-bit integers with a scale for each row. A value is its integer times its row's scale.

const LARGEST: f32 = i8::MAX as f32;

/// From the bytes of a table of floats, those of its integers and those of its scales.
pub fn encode(floats: &[u8], columns: usize) -> (Vec<u8>, Vec<u8>) {
    let mut integers = Vec::with_capacity(floats.len() / 4);
    let mut scales = Vec::new();
    for row in floats.as_chunks().0.chunks(columns) {
        let values = row.iter().map(|&bytes| f32::from_le_bytes(bytes));
        let scale = values.clone().fold(0.0, |most, value| value.abs().max(most)) / LARGEST;
        // In a row of zeros this casts NaN, which gives 0.
        integers.extend(values.map(|value| ((value / scale).round() as i8).cast_unsigned()));
        scales.extend(scale.to_le_bytes());
    }
    (integers, scales)
}

pub fn decode(integers: &[u8], scales: &[f32], columns: usize) -> Vec<f32> {
    let mut values = Vec::with_capacity(integers.len());
    for (row, scale) in integers.chunks(columns).zip(scales) {
        values.extend(row.iter().map(|integer| f32::from(integer.cast_signed()) * scale));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_off_by_half_a_step_of_its_own_row_at_most() {
        let table = [[0.3, -100.0, 7.7], [0.0; 3], [1e-3, 2e-4, -9e-4f32]];
        let (integers, scales) = encode(bytemuck::cast_slice(&table), 3);
        let decoded = decode(&integers, &bytemuck::pod_collect_to_vec(&scales), 3);
        for ((row, decoded), largest) in table.iter().zip(decoded.chunks(3)).zip([100.0, 0.0, 1e-3])
        {
            assert!(row.iter().zip(decoded).all(|(a, b)| (a - b).abs() <= largest / 254.0));
        }
    }
}
