//! The HTML that is left in scraped texts: entities, and tags that break a line.

use std::borrow::Cow;

/// With its `&` and `;`.
const LONGEST_ENTITY: usize = 12;
const LONGEST_BREAK: usize = "<br  />".len();

/// The length of the entity or the break at the start of `text`, and what it shows.
fn markup(text: &str) -> Option<(usize, Cow<'_, str>)> {
    let up_to =
        |last: u8, most: usize| Some(&text[..=text.bytes().take(most).position(|it| it == last)?]);
    match text.as_bytes().first()? {
        b'&' => {
            let entity = up_to(b';', LONGEST_ENTITY).filter(|it| !it[1..].contains('&'))?;
            let shown = html_escape::decode_html_entities(entity);
            (shown != entity).then_some((entity.len(), shown))
        }
        b'<' => {
            let tag = up_to(b'>', LONGEST_BREAK)?;
            let name = tag[1..tag.len() - 1].trim_end_matches([' ', '/']).trim_start_matches('/');
            ["br", "p"]
                .iter()
                .any(|it| name.eq_ignore_ascii_case(it))
                .then_some((tag.len(), "\n".into()))
        }
        _ => None,
    }
}

/// `text` as a browser shows it, and for each byte of that and for its end, the place in `text`.
/// `None` if there is no difference.
pub fn shown(text: &str) -> Option<(String, Vec<usize>)> {
    let mut shown = String::new();
    let mut places = Vec::new();
    let mut copied = 0;
    for at in memchr::memchr2_iter(b'&', b'<', text.as_bytes()) {
        if let Some((length, meaning)) = markup(&text[at..]).filter(|_| at >= copied) {
            shown.extend([&text[copied..at], &meaning]);
            places.extend(copied..at);
            places.resize(shown.len(), at);
            copied = at + length;
        }
    }
    (copied > 0).then(|| {
        places.extend(copied..=text.len());
        (shown + &text[copied..], places)
    })
}
