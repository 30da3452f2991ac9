//! Mistakes that must not compile, and what the compiler says about them. `TRYBUILD=overwrite` records it anew.

use std::fs;

#[test]
fn each_mistake_gives_one_error() {
    trybuild::TestCases::new().compile_fail("mistakes/*.rs");

    for file in ["specs", "bodies", "escapes", "literals", "calls", "forms"] {
        let read = |extension| fs::read_to_string(format!("mistakes/{file}.{extension}")).unwrap();
        let count = |text: String, start| text.lines().filter(|line| line.trim_start().starts_with(start)).count();
        assert_eq!(count(read("stderr"), "error"), count(read("rs"), "// Mistake:"), "in {file}");
    }
}
