//! The ID3 and APE tags that taggers put around a sound of any format.

const ID3V1_LEN: usize = 128;
const APE_HEADER_LEN: usize = 32;

/// The length of an APE tag, from its header or its footer.
fn ape_len(bytes: &[u8]) -> Option<usize> {
    let fields = bytes.strip_prefix(b"APETAGEX")?.first_chunk::<16>()?;
    let len = u32::from_le_bytes(*fields[4..].first_chunk()?) as usize;
    Some(len.max(APE_HEADER_LEN) + if fields[15] & 0x80 == 0 { 0 } else { APE_HEADER_LEN })
}

/// What follows the tags at the start, and the zeros that pad them.
pub(super) fn after_tags(mut bytes: &[u8]) -> &[u8] {
    loop {
        let len = match bytes {
            [b'I', b'D', b'3', _, _, flags, a, b, c, d, ..] => {
                let len = [a, b, c, d]
                    .into_iter()
                    .fold(0, |len, byte| len << 7 | usize::from(byte & 0x7F));
                len + if flags & 0x10 == 0 { 10 } else { 20 }
            }
            [b'T', b'A', b'G', ..] => ID3V1_LEN,
            _ => match ape_len(bytes) {
                Some(len) => len,
                None => return bytes,
            },
        };
        let rest = bytes.get(len..).unwrap_or_default();
        bytes = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
    }
}

/// What precedes the tags at the end. Sound may happen to look like a tag, so the format must have
/// a check of its own.
pub(super) fn before_tags(mut bytes: &[u8]) -> &[u8] {
    if let Some((rest, [b'T', b'A', b'G', ..])) = bytes.split_last_chunk::<ID3V1_LEN>() {
        bytes = rest;
    }
    let ape = bytes.last_chunk::<APE_HEADER_LEN>().and_then(|footer| ape_len(footer));
    &bytes[..bytes.len().saturating_sub(ape.unwrap_or(0))]
}
