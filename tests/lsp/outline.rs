//! Symbols, links and semantic tokens.

use serde_json::{Value, json};

use crate::editor::{Editor, list};
use crate::{INCLUDE, MAIN, PROMPT, in_each_style};

#[test]
fn symbols_are_a_tree_that_survives_a_syntax_error() {
    fn names(editor: &Editor, symbols: &Value) -> String {
        let name = |symbol: &Value| {
            let name = symbol["name"].as_str().unwrap();
            assert_eq!(&editor.text(MAIN)[editor.bytes(MAIN, &symbol["selectionRange"])], name);
            format!("{name}({})", names(editor, &symbol["children"])).replace("()", "")
        };
        list(symbols).iter().map(name).collect::<Vec<_>>().join(" ")
    }
    in_each_style(|editor| {
        editor.replace(MAIN, "    description: Splits the topic", "    desc😀");
        let symbols = editor.ask("documentSymbol", MAIN, json!({})).unwrap();
        assert_eq!(
            names(editor, &symbols),
            "docs topic plan(sections(title)) write(text) review(score verdict notes) publish address"
        );
    });
}

#[test]
fn paths_are_links() {
    in_each_style(|editor| {
        let mut links = Vec::new();
        for name in [MAIN, PROMPT] {
            for link in list(&editor.ask("documentLink", name, json!({})).unwrap()) {
                let target = editor.name(link["target"].as_str().unwrap());
                links.push(format!("{} -> {target}", editor.show(name, &link["range"])));
            }
        }
        let wanted = [
            "workflow.yaml:30 prompts/write.md -> prompts/write.md",
            "workflow.yaml:51 publish.yaml -> publish.yaml",
            "prompts/write.md:5 parts/notes.md -> prompts/parts/notes.md",
        ];
        assert_eq!(links, wanted);
    });
}

/// Each token as `TEXT:TYPE`.
fn tokens(editor: &mut Editor, name: &str) -> String {
    let tokens = editor.ask("semanticTokens/full", name, json!({})).unwrap();
    let numbers: Vec<_> =
        list(&tokens["data"]).iter().map(|number| number.as_u64().unwrap()).collect();
    let (mut line, mut column, mut shown) = (0, 0, Vec::new());
    for token in numbers.chunks(5) {
        (line, column) =
            (line + token[0], if token[0] == 0 { column + token[1] } else { token[1] });
        let [start, end] =
            [column, column + token[2]].map(|column| json!({"line": line, "character": column}));
        let text = &editor.text(name)[editor.bytes(name, &json!({"start": start, "end": end}))];
        let kind = &editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"]
            [token[3] as usize];
        shown.push(format!("{text}:{}", kind.as_str().unwrap()));
    }
    shown.join(" ")
}

#[test]
fn templates_and_conditions_get_tokens_and_other_text_does_not() {
    in_each_style(|editor| {
        editor.replace(MAIN, "Splits the topic", "Not {{ code }}");
        let main = tokens(editor, MAIN);
        assert!(main.starts_with("{{:macro workflow:variable .:operator input:property"), "{main}");
        for part in [
            "|:operator upper:function }}:macro",
            "'😀':string and:keyword",
            "score:variable >:operator 8:number",
        ] {
            assert!(main.contains(part), "no {part} in {main}");
        }
        editor.replace(INCLUDE, "Mind this", "{# two\nlines #}");
        let include = tokens(editor, INCLUDE);
        let wanted = "{%:macro if:keyword review:variable is:keyword defined:function %}:macro {# two:comment lines #}:comment";
        assert!(include.starts_with(wanted), "{include}");
    });
}
