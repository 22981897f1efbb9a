//! Finds the user's own line among the frames that an SDK sends.

use std::path::Path;

use percent_encoding::percent_decode_str;
use plumb_core::SourcePosition;
use plumb_proto as pb;

/// Parts of the paths of installed packages, generated SDKs and standard libraries.
const LIBRARIES: [&str; 8] = [
    "/node_modules/",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/pkg/mod/",
    "/vendor/",
    "/.cargo/",
    "/sdks/",
];

/// The innermost frame that is not a library's, or else the position that the SDK chose.
pub fn own_line(
    root: &Path,
    trace: Option<pb::StackTrace>,
    position: Option<pb::SourcePosition>,
) -> Option<SourcePosition> {
    let mut frames = trace.into_iter().flat_map(|trace| trace.frames).filter_map(|frame| decode(frame.pc?));
    let root = root.to_string_lossy();
    // The project's own path may hold such a part, so what it shares with a frame's does not count.
    let is_own = |frame: &SourcePosition| {
        let shared = frame.file.bytes().zip(root.bytes()).take_while(|(a, b)| a == b).count();
        let rest = frame.file.get(shared.saturating_sub(1)..).unwrap_or(&frame.file);
        !LIBRARIES.iter().any(|library| rest.contains(library))
    };
    frames.find(is_own).or_else(|| decode(position?))
}

fn decode(wire: pb::SourcePosition) -> Option<SourcePosition> {
    // For an ES module, Node's SDK puts `file://` before what is a URL already.
    let file = match wire.uri.rsplit_once("file:") {
        Some((_, path)) => {
            format!("/{}", percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy())
        }
        None => wire.uri,
    };
    let positive = |number: i32| u32::try_from(number).ok().filter(|number| *number > 0);
    let is_file = !file.is_empty() && !file.contains('<') && !file.contains("node:");
    is_file.then_some(SourcePosition { file, line: positive(wire.line)?, column: positive(wire.column) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(uri: &str) -> Option<pb::SourcePosition> {
        Some(pb::SourcePosition { uri: uri.into(), line: 3, column: 0 })
    }

    fn chosen(frames: &[&str]) -> String {
        let frames = frames.iter().map(|uri| pb::StackFrame { pc: at(uri) }).collect();
        let root = Path::new("/home/vendor/app");
        own_line(root, Some(pb::StackTrace { frames }), at("file:///fallback.py")).unwrap().to_string()
    }

    #[test]
    fn library_frames_are_passed_over() {
        let library = "file:///home/vendor/app/venv/lib/site-packages/aws/bucket.py";
        let own = "file:///home/vendor/app/caf%C3%A9.py";
        assert_eq!(chosen(&[library, own, "file:///home/vendor/app/main.py"]), "/home/vendor/app/café.py:3");
        assert_eq!(chosen(&[library, "file:///home/vendor/app/%3Cstring%3E"]), "/fallback.py:3");
        assert_eq!(chosen(&["file://node:internal/x", "file://file:///home/a.mjs"]), "/home/a.mjs:3");
    }
}
