//! Cutting work into chunks of bounded size.

/// Runs of consecutive items whose sizes sum to `limit` at most. A larger item is a run by itself.
pub fn by_size<T>(
    mut items: &[T],
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0usize;
        let fitting = items.iter().take_while(|item| {
            total = total.saturating_add(size(item));
            total <= limit
        });
        let count = fitting.count().max(1);
        items.split_off(..count)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_item_is_in_one_chunk_and_only_a_lone_item_passes_the_limit() {
        let chunks: Vec<_> = super::by_size(&[2, 3, 1, 9, 0, 5], 5, |&size| size).collect();
        assert_eq!(chunks, [&[2, 3][..], &[1], &[9], &[0, 5]]);
    }
}
