//! What the name of a column says.

/// What columns of times are usually called.
pub(super) const TIMES: [&str; 5] = ["time", "timestamp", "ts", "date", "datetime"];
/// Words that say only that a column identifies something.
const ID_WORDS: [&str; 16] = [
    "id", "ids", "idx", "index", "name", "node", "nodes", "vertex", "key", "no", "nr", "num", "number", "numeric",
    "code", "entity",
];

/// A column's name as a tensor has it: in lower case, with `_` for white space.
pub(super) fn normalised(title: &str) -> String {
    Vec::from_iter(title.split_whitespace()).join("_").to_lowercase()
}

/// A name without its punctuation, and without a last word such as `id` or `node`.
pub(super) fn bare(name: &str) -> String {
    let mut name: String = name.chars().filter(|c| c.is_alphanumeric()).collect();
    for ending in ["id", "name", "node"] {
        name.truncate(name.strip_suffix(ending).filter(|rest| !rest.is_empty()).map_or(name.len(), str::len));
    }
    name
}

/// The words of a name, in lower case and without digits: `FromNodeId2` has `from`, `node` and `id`.
pub(super) fn words(title: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for letter in title.chars() {
        if letter.is_alphabetic() {
            if !last.is_alphabetic() || last.is_lowercase() && letter.is_uppercase() {
                words.push(String::new());
            }
            if let Some(word) = words.last_mut() {
                word.extend(letter.to_lowercase());
            }
        }
        last = letter;
    }
    words
}

/// The words that say what a column identifies: `user` in `userId`, `userid` and `user_name`.
pub(super) fn subject(title: &str) -> Vec<String> {
    const END_IN_ID: [&str; 12] =
        ["acid", "paid", "valid", "grid", "lipid", "fluid", "solid", "hybrid", "steroid", "android", "covid", "kid"];
    let without_id = |word: String| match word.strip_suffix("id") {
        Some(rest) if !rest.is_empty() && !END_IN_ID.contains(&word.as_str()) => rest.into(),
        _ => word,
    };
    words(title).into_iter().map(without_id).filter(|word| !ID_WORDS.contains(&word.as_str())).collect()
}

/// Whether the name is that of an identifier, such as `user_id`, `userId` or `ID`.
pub(super) fn is_of_an_id(title: &str) -> bool {
    words(title).last().is_some_and(|word| matches!(word.as_str(), "id" | "uid" | "uuid" | "userid" | "nodeid"))
}

/// Whether the name is that of the numbers of the rows, as pandas, R or readr write or rename them.
pub(super) fn is_of_row_numbers(name: &str) -> bool {
    ["unnamed:_", "__index_level_", "..."].iter().any(|start| name.starts_with(start))
}

/// Whether the name is that of a column that says which rows are in a split, such as `train_mask` or `is_test`.
pub(super) fn is_of_a_mask(title: &str) -> bool {
    const SPLITS: [&str; 8] = ["train", "training", "val", "valid", "validation", "dev", "test", "testing"];
    let mut words = words(title);
    if words.iter().any(|word| word == "mask" || word == "masks") {
        return true;
    }
    // A lone `val` is as likely a value, and a lone `valid` a check that was passed.
    let is_vague = matches!(&words[..], [word] if word == "val" || word == "dev") || words.ends_with(&["valid".into()]);
    words.retain(|word| !matches!(word.as_str(), "is" | "in" | "set" | "split"));
    !is_vague && matches!(&words[..], [word] if SPLITS.contains(&word.as_str()))
}

/// Whether the name has a word that says when something happened, as `sent_at` and `edge_year` do.
pub(super) fn speaks_of_time(title: &str) -> bool {
    const WORDS: &str = "t ts time timestamp date datetime year month day step at when";
    words(title).iter().any(|word| is_among(WORDS, word))
}

/// Whether the word, or its singular, is one of those in `list`, which has spaces between them.
pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word || Some(known) == word.strip_suffix('s'))
}
