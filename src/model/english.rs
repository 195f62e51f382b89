//! The built-in model.

use std::sync::LazyLock;

use safetensors::SafeTensors;

use super::{Model, Shape};

/// What names it wherever a model's path is taken.
pub const ENGLISH: &str = "english";

static FILE: &[u8] = include_bytes!("../../assets/english.safetensors");

/// Its shape and its number of subwords, from the file's header alone.
pub static ENGLISH_SIZES: LazyLock<(Shape, usize)> = LazyLock::new(|| {
    let read = || {
        let (_, header) = SafeTensors::read_metadata(FILE).ok()?;
        let metadata = header.metadata().as_ref()?;
        let shape = serde_json::from_str(metadata.get("shape")?).ok()?;
        Some((shape, metadata.get("subwords").map_or(Some(0), |count| count.parse().ok())?))
    };
    read().expect("the built-in model has a header")
});

impl Model {
    /// The built-in model, which labels English targets, phrases and texts as `negative`, `neutral`
    /// or `positive`. Each call unpacks it anew, so keep the result.
    pub fn english() -> Self {
        Self::from_bytes(FILE).expect("the built-in model is whole")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_checksum_is_the_one_that_released_checkpoints_name() {
        assert_eq!(Model::english().checksum_for_training(), 1926377945);
    }
}
