//! The spellings of a selector, with the slips that leave no doubt.

use super::naming::squash;

/// The selector without the quotes or parentheses that models put around it.
pub fn bare(selector: &str) -> &str {
    selector.trim().trim_matches(['`', '"', '\'']).trim_end_matches("()")
}

/// What follows the server's name in `server.tool`, `server/tool`, `server:tool` or `mcp__server__tool`.
/// Empty if the selector is the server alone. Only with `loosely` may the name be spelt otherwise.
pub fn tool_part<'a>(selector: &'a str, server: &str, loosely: bool) -> Option<&'a str> {
    if !loosely {
        return selector
            .strip_prefix(server)
            .and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') });
    }
    let wanted = squash(server);
    [Some(selector), selector.strip_prefix("mcp__")].into_iter().flatten().find_map(|selector| {
        let ends = selector
            .match_indices(['.', '/', ':', '_', ' '])
            .map(|(at, _)| at)
            .take_while(|&at| at <= 2 * server.len())
            .chain([selector.len()]);
        let (_, rest) = ends.map(|end| selector.split_at(end)).find(|(head, _)| squash(head) == wanted)?;
        Some(rest.trim_start_matches(['.', '/', ':', '_', ' ']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_separators_and_spellings_are_understood() {
        for selector in ["my-server.get_it", "My_Server/get_it", "my-server: get_it", "mcp__my_server__get_it"] {
            assert_eq!(tool_part(selector, "my-server", true), Some("get_it"), "{selector}");
        }
        assert_eq!(tool_part("my-server2.get_it", "my-server", true), None);
        assert_eq!(tool_part("my-server", "my-server", false), Some(""));
    }
}
