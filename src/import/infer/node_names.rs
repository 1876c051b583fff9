//! What the names of an edge list's two ends say of their kinds of node.

use super::names::{is_among, subject, words};

/// Words that say that a column has the sources, and nothing of their kind.
pub(super) const SOURCE_WORDS: &str =
    "source src from head subject origin orig start sender citing von quelle origen origine";
pub(super) const DESTINATION_WORDS: &str =
    "target tgt trg dst dest destination to tail object end receiver recipient cited nach ziel destino cible";
/// Other words that come in pairs for two ends of one kind.
const PAIRS: &str = "left,right first,second row,col row,column out,in in,out who,whom winner,loser home,away \
    follower,followee caller,callee payer,payee parent,child child,parent s,d h,t s,o";
/// Words for a node by how it stands to another, which is of its own kind.
const RELATIVES: &str = "neighbor neighbour nbr parent child cites citation reference referenced ref predecessor \
    successor prev next previous other similar related linked dependency depends ancestor descendant regulator \
    citing cited";
/// Words for a person by how they stand to another.
const ROLES: &str = "friend follower followee followed following follows manager supervisor boss mentor sender \
    receiver recipient caller callee payer payee winner loser contact peer partner coauthor colleague spouse trustor \
    truster trustee rater ratee voter candidate referrer referred retweeted mentioned replied alter ego opponent";
/// Kinds of nodes. The words of one line may stand for the same nodes. The first line is of people.
const KINDS: [&str; 25] = [
    "user customer client member person people author actor director student patient viewer reviewer reader \
     buyer shopper visitor player employee account cardholder listener session",
    "item product article sku asin isbn book movie film title song track album game app anime video paper publication \
     document doc page post tweet news show recipe joke ad",
    "business restaurant merchant store shop venue company firm organization organisation brand hotel poi institution",
    "group team club community subreddit forum channel playlist board",
    "tag genre category topic keyword hashtag term word field skill ingredient",
    "drug compound chemical molecule",
    "gene protein",
    "disease phenotype diagnosis symptom effect",
    "course class lesson exercise question problem",
    "city country location place region",
    "artist band",
    "device",
    "ip",
    "order basket cart invoice",
    "project repo repository",
    "job",
    "event",
    "journal conference",
    "pathway",
    "cell",
    "card",
    "language",
    "image photo",
    "plant",
    "pollinator",
];

/// What the names of the two columns say.
pub(super) enum Naming {
    OneKind,
    TwoKinds([String; 2]),
    /// They differ, and may stand for one kind or for two.
    Unclear([String; 2]),
}

/// Whether a normalised name is one that a column of nodes often has, such as `user`, `friend` or `doctor_id`.
pub(super) fn is_usual_name(name: &str) -> bool {
    let is_known = |word: &String| is_among(RELATIVES, word) || kind(word).is_some();
    // `user1` and `item2` are more likely nodes.
    let has_digits = name.contains(|c: char| c.is_ascii_digit());
    !has_digits && (name.ends_with("_id") || matches!(&subject(name)[..], [word] if is_known(word)))
}

/// Whether the words name the two ends of one kind, as `left` and `right` do, or two letters that follow each other.
pub(super) fn are_one_pair(first: &str, second: &str) -> bool {
    let are_letters = matches!((first.as_bytes(), second.as_bytes()), (&[a], &[b]) if a.abs_diff(b) == 1);
    are_letters || PAIRS.split_whitespace().any(|pair| pair.split_once(',') == Some((first, second)))
}

/// Its line among the kinds.
fn kind(word: &str) -> Option<usize> {
    if is_among(ROLES, word) { Some(0) } else { KINDS.iter().position(|kind| is_among(kind, word)) }
}

pub(super) fn naming(titles: [&str; 2]) -> Naming {
    let mut subjects = titles.map(subject);
    // What both end in, as in `user_id:token` and `item_id:token`, does not tell them apart.
    let mut shares_an_ending = false;
    while subjects[0].last().is_some() && subjects[0].last() == subjects[1].last() {
        shares_an_ending |= subjects[0].pop().zip(subjects[1].pop()).is_some();
    }
    let are_paired = subjects[0].iter().any(|first| subjects[1].iter().any(|second| are_one_pair(first, second)));
    let is_end_word = |word: &String| {
        is_among(SOURCE_WORDS, word) || is_among(DESTINATION_WORDS, word) || are_paired && word.len() == 1
    };
    let both_name_an_end = subjects.iter().all(|words| words.iter().any(|word| is_end_word(word) || word.len() == 1));
    let [first, second] = subjects.map(|words| Vec::from_iter(words.into_iter().filter(|word| !is_end_word(word))));
    let names = [(&first, titles[0]), (&second, titles[1])].map(|(own, title)| match own.join("_") {
        name if name.is_empty() => words(title).join("_"),
        name => name,
    });
    let kinds = [&first, &second].map(|own| own.last().and_then(|word| kind(word)));
    if matches!(kinds, [Some(a), Some(b)] if a != b) {
        return Naming::TwoKinds(names);
    }

    let has = |own: &[String], list: &str| own.iter().any(|word| is_among(list, word));
    let is_relative = has(&first, RELATIVES) || has(&second, RELATIVES);
    let is_person_or_plain = |own: &[String], kind: Option<usize>| own.is_empty() || kind == Some(0);
    let are_people = has(&first, ROLES) && is_person_or_plain(&second, kinds[1])
        || has(&second, ROLES) && is_person_or_plain(&first, kinds[0]);
    // `source,destination_airport` and `user,blocked_user` name one kind, and so do `liker,likee`.
    let one_adds_a_word = (both_name_an_end || shares_an_ending) && (first.is_empty() || second.is_empty());
    let [a, b] = names.each_ref().map(|name| name.trim_end_matches(['e', 'r', 'o', 'd']));
    if first == second || are_paired && kinds == [None; 2] || is_relative || are_people || one_adds_a_word || a == b {
        return Naming::OneKind;
    }
    Naming::Unclear(names)
}
