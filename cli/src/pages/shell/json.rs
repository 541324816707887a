//! JSON that is safe inside a `<script>` element.

use serde::Serialize;

/// With no `<` in it, it can neither end the element nor open a comment.
pub fn embed(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// The bytes that `value` adds to a page, with a comma. What cannot be embedded fits nowhere.
pub fn embedded_size(value: &impl Serialize) -> u64 {
    embed(value).map_or(u64::MAX, |json| json.len() as u64 + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_escaped_and_reads_back() {
        let text = "</script><!--\\<";
        let json = super::embed(&text).unwrap();
        assert!(!json.contains('<'));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
