//! Messages for names that are not known.

/// Says that `name` is no known `what`, and offers the nearest of `known`, or lists them.
pub fn unknown_name<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let distance = |candidate: &str| {
        let last_part = candidate.rsplit('.').next().unwrap_or(candidate);
        strsim::osa_distance(&lower, candidate).min(strsim::osa_distance(&lower, last_part))
    };
    match known.iter().map(|candidate| (distance(candidate), candidate)).min() {
        None => format!("unknown {what} `{name}`; there are none"),
        Some((edits, nearest)) if edits <= (name.len() / 3).max(2) => {
            format!("unknown {what} `{name}`; did you mean `{nearest}`?")
        }
        Some(_) => format!("unknown {what} `{name}`; choose from {}", known.join(", ")),
    }
}
