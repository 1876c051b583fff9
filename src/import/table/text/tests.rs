//! Property tests of the splitter and the fast path.
