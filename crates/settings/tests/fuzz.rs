//! Whatever a variable holds, it is refused or gives a value that reads back the same.

use weft_settings::{Stranger, TABLE};

#[test]
fn settings() {
    const WORDS: [&str; 13] =
        [" ", ".", "k", "MiB", "T", "B", "on", "OFF", "auto", "staging", "é", "WEFT_", "GPU"];
    bolero::check!().for_each(|bytes| {
        let text = weft_fuzz::text(bytes, &WORDS);
        for setting in TABLE.iter() {
            if let Ok(value) = setting.parse(&text) {
                assert!(setting.accepts(value));
                assert_eq!(setting.parse(&setting.show(value)).ok(), Some(value));
            }
        }
        let _ = Stranger::named(&text);
    });
}
