//! The patterns of a group of manifests.

use plumb_core::guard::hidden::unmatched_pattern;
use plumb_core::props;

#[test]
fn each_pattern_must_match_a_file_of_the_group() {
    let files = ["blue-k8s/app/web.yaml", "./crds/née.yml", "https://example.test/a[1].yaml?raw"];
    let fitting = ["k8s/**/*.yaml", "./k8s/app/web.yaml", "crds/*.{yaml,yml}", files[2]];
    assert_eq!(unmatched_pattern(&props! { "files": fitting }, &files), None);
    assert_eq!(
        unmatched_pattern(&props! { "files": ["k8s/*/*.yaml", "db/*.yaml"] }, &files),
        Some("db/*.yaml")
    );
    assert_eq!(unmatched_pattern(&props! { "files": "k8s/*" }, &[]), Some("k8s/*"));
    assert_eq!(unmatched_pattern(&props! { "yaml": "kind: Pod" }, &[]), None);
}
