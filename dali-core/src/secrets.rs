//! Keeping the secret parts of web addresses out of what is shown and saved.

use std::borrow::Cow;

/// What stands for a query, or for a name and password.
pub const HIDDEN: &str = "<hidden>";

/// `text` without the queries and passwords of the web addresses in it.
pub fn hide_secrets(text: &str) -> Cow<'_, str> {
    let (mut shown, mut rest) = (String::new(), text);
    while let Some(start) = after_scheme(rest) {
        let (before, after) = rest.split_at(start);
        // A path may have spaces, so an address reaches to the next one.
        let (mut address, later) =
            after.split_at(after_scheme(after).map_or(after.len(), |next| {
                // One that is inside a query is part of it.
                let word = after[..next].rfind(char::is_whitespace).map_or(0, |space| space + 1);
                let word_end =
                    after[next..].find(char::is_whitespace).map_or(after.len(), |it| next + it);
                if after[word..next].contains('?') { word_end } else { word }
            }));
        shown += before;
        let host =
            address.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
        if let Some(at) = host.rfind('@').filter(|&at| !host[..at].contains('?')) {
            shown += HIDDEN;
            address = &address[at..];
        }
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let secret = query.split(char::is_whitespace).next().unwrap_or_default();
        match secret.trim_end_matches([':', ',', ';', ')', '"', '`']).len() {
            0 => shown += address,
            len => shown.extend([path, "?", HIDDEN, &query[len..]]),
        }
        rest = later;
    }
    if shown.is_empty() { text.into() } else { (shown + rest).into() }
}

fn after_scheme(text: &str) -> Option<usize> {
    let is_web = |before: &[u8]| {
        let ends_in = |scheme: &[u8]| {
            before[before.len().saturating_sub(scheme.len())..].eq_ignore_ascii_case(scheme)
        };
        ends_in(b"http") || ends_in(b"https")
    };
    text.match_indices("://")
        .map(|(at, _)| at)
        .find(|&at| is_web(&text.as_bytes()[..at]))
        .map(|at| at + 3)
}

#[cfg(test)]
mod tests {
    use super::hide_secrets;

    #[test]
    fn queries_and_passwords_go_and_the_rest_stays() {
        for (text, shown) in [
            ("no address? none", "no address? none"),
            ("s3://a/b?c", "s3://a/b?c"),
            ("read https://h/a b.jpg?sig=1&x=/y: gone", "read https://h/a b.jpg?<hidden>: gone"),
            (
                "HTTP://me:pw@h/a@b and http://i/?k=1",
                "HTTP://<hidden>@h/a@b and http://i/?<hidden>",
            ),
            ("http://h/?to=http://i/&sig=1 then", "http://h/?<hidden> then"),
            ("is it http://h/a?", "is it http://h/a?"),
        ] {
            assert_eq!(hide_secrets(text), shown);
            assert_eq!(hide_secrets(shown), shown);
        }
    }
}
