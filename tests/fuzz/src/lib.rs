//! Turns a fuzzer's bytes into text that comes close to what a parser takes.

/// Numbers at the edges of what integers hold.
const NUMBERS: [&str; 10] = [
    "0",
    "1",
    "2",
    "-1",
    "007",
    "65536",
    "2147483648",
    "9223372036854775807",
    "18446744073709551615",
    "18446744073709551616",
];

/// As much as a long line of any of the formats.
const LONGEST: usize = 60_000;

/// Most bytes stand for one of `words` or for a number, and the rest for a character. One repeats
/// the last few pieces many times, which makes deep nesting and long lists of a short input.
pub fn text(bytes: &[u8], words: &[&str]) -> String {
    let (mut text, mut starts, mut bytes) = (String::new(), Vec::new(), bytes.iter().copied());
    while let Some(byte) = bytes.next().filter(|_| text.len() < LONGEST) {
        starts.push(text.len());
        match usize::from(byte) {
            0 => text.extend(bytes.next().map(char::from)),
            1 => {
                let choice = usize::from(bytes.next().unwrap_or(0));
                let tail = text[starts[starts.len().saturating_sub(2 + choice % 8)]..].to_owned();
                text += &tail.repeat((1 << (choice / 16)).min(LONGEST / 2 / tail.len().max(1)));
            }
            index @ 2..48 => text += NUMBERS[index % NUMBERS.len()],
            index => text += words[index % words.len()],
        }
    }
    text
}
