//! Keeping the digits of JSON numbers that neither a 64-bit integer nor a float can hold.

/// A float never needs more significant digits than this.
const FLOAT_DIGITS: usize = 17;

/// Valid `json` with each such number made a string, or `None` if it has none.
pub fn quoted(json: &str) -> Option<String> {
    let bytes = json.as_bytes();
    // A long number fills one of these pieces, and most records have none.
    let is_number = |piece: &[u8]| piece.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
    if !bytes.as_chunks::<{ FLOAT_DIGITS / 2 }>().0.iter().any(|half| is_number(half)) {
        return None;
    }
    let mut result = String::new();
    let mut copied = 0;
    let mut in_string = false;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'-' | b'0'..=b'9' if !in_string => {
                at += bytes[at..].iter().take_while(|it| b"0123456789+-.eE".contains(it)).count();
                if is_long(&json[start..at]) {
                    result.extend([&json[copied..start], "\"", &json[start..at], "\""]);
                    copied = at;
                }
            }
            _ => {}
        }
    }
    (copied > 0).then(|| result + &json[copied..])
}

fn is_long(number: &str) -> bool {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    let digits = mantissa.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit);
    digits.count() > FLOAT_DIGITS
        && number.parse::<u64>().is_err()
        && number.parse::<i64>().is_err()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_numbers_that_would_be_rounded_are_quoted() {
        let exact = r#"[18446744073709551615, -9223372036854775808, 0.0012345678901234567e-100,
            "é\" 18446744073709551616 \\"]"#;
        assert_eq!(super::quoted(exact), None);
        assert_eq!(
            super::quoted(r#"{"\\":18446744073709551616,"b":[-9223372036854775809, 1]}"#).unwrap(),
            r#"{"\\":"18446744073709551616","b":["-9223372036854775809", 1]}"#
        );
    }
}
