//! Topic names and filters: their syntax, and which match.

use super::FaultKind;

const SHARE: &[u8] = b"$share/";

/// The levels of a topic or filter.
pub fn levels(topic: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    topic.split(|&byte| byte == b'/')
}

/// The filter within `$share/GROUP/FILTER`.
pub fn shared_filter(filter: &[u8]) -> Option<&[u8]> {
    let group_and_filter = filter.strip_prefix(SHARE)?;
    memchr::memchr(b'/', group_and_filter).map(|slash| &group_and_filter[slash + 1..])
}

/// Whether a filter holds `+` or `#`.
pub fn has_wildcard(filter: &[u8]) -> bool {
    memchr::memchr2(b'+', b'#', filter).is_some()
}

/// Whether a subscription to `filter` receives messages on `topic`.
#[inline]
pub fn matches(filter: &[u8], topic: &[u8]) -> bool {
    if topic.first() == Some(&b'$') && matches!(filter.first(), Some(b'+' | b'#')) {
        return false;
    }
    // Both wildcards sort before letters, digits and the slash.
    let mut at = filter.iter().zip(topic).take_while(|&(a, b)| a == b && *a > b'+').count();
    for (index, &byte) in filter.iter().enumerate().skip(at) {
        match byte {
            b'#' => return true,
            b'+' => {
                at += topic[at..].iter().position(|&byte| byte == b'/').unwrap_or(topic.len() - at)
            }
            _ if topic.get(at) == Some(&byte) => at += 1,
            // `a/#` matches `a` too.
            _ => return at == topic.len() && filter[index..] == *b"/#",
        }
    }
    at == topic.len()
}

/// The first misplaced wildcard of a filter, and its offset.
pub fn wildcard_fault(filter: &[u8]) -> Option<(FaultKind, usize)> {
    memchr::memchr2_iter(b'+', b'#', filter).find_map(|at| {
        let opens_level = at == 0 || filter[at - 1] == b'/';
        match (filter[at], filter.get(at + 1)) {
            (b'#', None) | (b'+', None | Some(b'/')) if opens_level => None,
            (b'#', _) => Some((FaultKind::MisplacedHash, at)),
            _ => Some((FaultKind::MisplacedPlus, at)),
        }
    })
}

/// What is wrong with the group of an MQTT 5 `$share/` filter, and its offset.
pub fn share_fault(filter: &[u8]) -> Option<(FaultKind, usize)> {
    let group = levels(filter.strip_prefix(SHARE)?).next()?;
    if group.is_empty() {
        return Some((FaultKind::EmptyShareName, SHARE.len() - 1));
    }
    let well_formed =
        !has_wildcard(group) && shared_filter(filter).is_some_and(|inner| !inner.is_empty());
    (!well_formed).then_some((FaultKind::BadShare, SHARE.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_match_by_level() {
        let hits = [
            ("a/#", "a"),
            ("a/#", "a/b/c"),
            ("#", "/"),
            ("+/+", "/x"),
            ("a/+", "a/"),
            ("$SYS/#", "$SYS/x"),
        ];
        let misses = [
            ("a/+", "a"),
            ("+", "/x"),
            ("#", "$SYS/x"),
            ("a/#", "ab"),
            ("a", "A"),
            ("a/b", "a/b/"),
            ("a/+/#", "a"),
        ];
        for (filter, topic) in hits {
            assert!(matches(filter.as_bytes(), topic.as_bytes()), "{filter} {topic}");
        }
        for (filter, topic) in misses {
            assert!(!matches(filter.as_bytes(), topic.as_bytes()), "{filter} {topic}");
        }
    }

    #[test]
    fn wildcards_fill_whole_levels() {
        assert_eq!(wildcard_fault(b"+/a/+/#"), None);
        assert_eq!(wildcard_fault(b"a/#/b"), Some((FaultKind::MisplacedHash, 2)));
        assert_eq!(wildcard_fault(b"a#"), Some((FaultKind::MisplacedHash, 1)));
        assert_eq!(wildcard_fault(b"a/+b"), Some((FaultKind::MisplacedPlus, 2)));
    }

    #[test]
    fn a_share_needs_a_group_and_a_filter() {
        assert_eq!(share_fault(b"$share/g/a/#"), None);
        assert_eq!(share_fault(b"$share//a").map(|fault| fault.0), Some(FaultKind::EmptyShareName));
        for filter in ["$share/g", "$share/g/", "$share/+/a"] {
            assert_eq!(
                share_fault(filter.as_bytes()).map(|fault| fault.0),
                Some(FaultKind::BadShare),
                "{filter}"
            );
        }
    }
}
