//! Telling which edges go both ways.

use super::node_types::konect_format;
use super::roles::Roles;
use super::survey::Survey;
use crate::error::option_names::{DIRECTED, UNDIRECTED};
use crate::import::options::Options;
use crate::import::spec::table_spec::{EdgeDirection, goes_both_ways};

pub(super) struct ChosenDirection {
    pub direction: EdgeDirection,
    /// It says why, and what would change it.
    pub sentence: String,
}

/// `stated` is what the files say, and `reason` is where they say it.
pub(super) fn choose(options: &Options, stated: EdgeDirection, reason: Option<&str>) -> ChosenDirection {
    const REVERSES: &str = "gets a reverse, unless it has one at the same time";
    // Doubling would bring back what `drop_duplicates` leaves out.
    let stated =
        if stated == EdgeDirection::Doubled && options.drop_duplicates { EdgeDirection::BothWays } else { stated };
    if options.undirected && !matches!(stated, EdgeDirection::Mirrored | EdgeDirection::Doubled) {
        let sentence = format!("each edge {REVERSES}, since {UNDIRECTED} says so");
        return ChosenDirection { direction: EdgeDirection::BothWays, sentence };
    }
    if options.directed {
        let sentence = format!("the edges are kept as they are listed, since {DIRECTED} says so");
        return ChosenDirection { direction: EdgeDirection::AsListed, sentence };
    }
    let since = reason.map(|reason| format!(", since {reason}")).unwrap_or_default();
    let sentence = match stated {
        EdgeDirection::AsListed => format!("the edges are kept as they are listed{since}  [{UNDIRECTED}]"),
        EdgeDirection::BothWays => format!("each edge {REVERSES}{since}  [{DIRECTED}]"),
        EdgeDirection::AsMarked => format!("each undirected edge {REVERSES}{since}  [{DIRECTED}, {UNDIRECTED}]"),
        EdgeDirection::Mirrored => format!("each edge but a loop gets a reverse{since}  [{DIRECTED}]"),
        EdgeDirection::Doubled => format!("each edge gets a reverse, and each loop comes twice{since}  [{DIRECTED}]"),
    };
    ChosenDirection { direction: stated, sentence }
}

/// Whether the first line says that the graph is undirected, as those of KONECT and SNAP do.
pub(super) fn opens_as_undirected(survey: &Survey) -> bool {
    let says_so =
        |line: &String| line.trim_start_matches(['#', '%', ' ']).to_lowercase().starts_with("undirected graph");
    konect_format(survey) == Some("sym") || survey.opening_comments.first().is_some_and(says_so)
}

/// The column that says of each edge whether it is directed, as Gephi's `Type` does.
pub(super) fn column(roles: &Roles) -> Option<usize> {
    let is_direction = |cell: &[u8]| goes_both_ways(&String::from_utf8_lossy(cell)).is_some();
    let holds_directions = |&at: &usize| {
        let mut cells = roles.survey.values(at).peekable();
        // `mutual` alone may be a kind of friendship.
        let names_one = roles.survey.values(at).any(|cell| cell.to_ascii_lowercase().ends_with(b"directed"));
        cells.peek().is_some() && cells.all(is_direction) && names_one
    };
    roles.named(&["type", "direction", "edgetype"]).into_iter().find(holds_directions)
}
