//! Bounds on totals and the HTML page.

use crate::model::Elapsed;

/// Delays that a session keeps exactly, at 8 bytes each. Past this, the commonest kind goes into a histogram.
pub const EXACT_SAMPLES: usize = 64;
/// Totals by topic go to a temporary file past this size: about 110,000 topics.
pub const TOPIC_MEMORY: usize = 16 << 20;
/// The same by client. It is smaller, because a client is looked up once a session and not once a packet.
pub const CLIENT_MEMORY: usize = 2 << 20;
/// The tree that finds patterns: about 32,000 levels after folding. Further topics count under a `+` or `#` of it.
pub const PATTERN_MEMORY: usize = 16 << 20;
/// It grows by at least this much between two folds, so that each has a sample of about 4,000 levels.
pub const PATTERN_STEP: usize = 2 << 20;
/// The levels of a pattern. Any further ones are `#`.
pub const PATTERN_DEPTH: usize = 32;
/// Listeners with a row of their own. The rest share one.
pub const LISTENERS: usize = 65_536;
/// Sessions that wait for their other leg through a balancer, at about 200 bytes each. The oldest are forgotten.
pub const UNPAIRED_LEGS: usize = 32_768;
/// Those that a session is compared with, before it and after it in time.
pub const NEARBY_LEGS: usize = 32;
/// Intervals of time in memory. Past this an automatic step grows, and a chosen one uses a temporary file.
pub const INTERVALS: usize = 8192;
/// A longer silence is taken for a jump of the clock. A device that reports once a week stays within it.
pub const LONGEST_SILENCE: Elapsed = Elapsed::seconds(8 * 86_400);
/// The longest silence, in intervals, that is listed as rows of zeros.
pub const SILENT_ROWS: i64 = 1000;
/// How long a live interval stays open after its end, for packets that diagnosis held back.
pub const INTERVAL_GRACE: Elapsed = Elapsed::millis(500);
/// The shortest capture that is projected to a day: several keep-alive periods of a common client.
pub const PROJECTED_CAPTURE: Elapsed = Elapsed::seconds(300);
/// The shortest activity of a client that is projected. One burst says nothing of how often it recurs.
pub const PROJECTED_CLIENT: Elapsed = Elapsed::seconds(60);
/// Rows of a text table, at 3 kB each while it is laid out.
pub const TEXT_ROWS: usize = 10_000;
/// The seconds that the live view takes its rates over.
pub const RECENT_SECONDS: usize = 10;
/// The names of clients, and of topics, that the live view holds for each second: about 10,000.
pub const RECENT_MEMORY: usize = 1 << 20;
/// The seconds in the live view's chart, one to a column of the widest terminal.
pub const VIEW_SECONDS: usize = 400;
/// The latest findings that the live view holds.
pub const VIEW_FINDINGS: usize = 8;

/// The page's size, but for the links to its diagrams. Sessions get what the other sections leave.
pub const PAGE_BYTES: usize = 9_900_000;
/// Characters of a level of a topic on the page.
pub const PAGE_NAME_CHARS: usize = 64;
/// Characters of a client id.
pub const PAGE_CLIENT_CHARS: usize = 256;
/// Characters of a payload.
pub const PAGE_PAYLOAD_CHARS: usize = 80;
/// Characters of a sentence that may quote the capture.
pub const PAGE_SENTENCE_CHARS: usize = 400;
/// Characters of several such sentences.
pub const PAGE_PARAGRAPH_CHARS: usize = 800;
/// Problems that the page opens with.
pub const LEADING_PROBLEMS: usize = 5;
/// Lines of a diagram that are printed on each side of a problem's first finding.
pub const PRINTED_LINES: usize = 4;
/// Different problems on the page, the gravest first.
pub const PAGE_PROBLEMS: usize = 120;
/// Clients in the page's tables of bytes and of latency.
pub const PAGE_CLIENTS: usize = 250;
/// Patterns on the page.
pub const PAGE_PATTERNS: usize = 50;
/// The heaviest topics, which the page's tree always shows.
pub const TREE_TOPICS: usize = 300;
/// Further branches near the root of the tree, so that one with many light topics is seen.
pub const TREE_UPPER_BRANCHES: usize = 200;
/// All the branches of the tree.
pub const TREE_BRANCHES: usize = 1500;
/// Levels of the tree. The rest of a deeper topic is its last level.
pub const TREE_DEPTH: usize = 8;
/// Clients whose latency is told apart, at about 500 bytes each. Later ones count only overall.
pub const LATENCY_CLIENTS: usize = 2_000_000;
/// Clients whose first session is kept for the page's list, at about 500 bytes each: more than it has room for.
pub const LISTED_CLIENTS: usize = 25_000;
/// Further sessions that are kept for having a finding, and as many again of the rest.
pub const LISTED_SESSIONS: usize = 10_000;
/// The page draws this many sessions from the start of the capture, beside those with findings.
pub const FIRST_SESSIONS: usize = 1000;
/// It also draws this many of the heaviest.
pub const HEAVIEST_SESSIONS: usize = 100;
/// Packets that are drawn from the start of each of the first sessions.
pub const OPENING_STEPS: usize = 6;
/// Further packets that the first sessions share, so that a small capture is drawn whole.
pub const SHARED_STEPS: usize = 6000;
/// The most of those that one session takes.
pub const SESSION_STEPS: usize = 1500;
/// Packets drawn on each side of a finding, and at the end of a session. A live session holds 40 bytes for each.
pub const CONTEXT_STEPS: usize = 5;
/// Open sessions that hold them. Any more are drawn only from a finding onwards.
pub const CONTEXT_SESSIONS: usize = 2_000_000;
/// Findings of one problem that are drawn in one session.
pub const DRAWN_PER_SESSION: usize = 5;
/// Sessions in which one problem is drawn.
pub const DRAWN_SESSIONS: usize = 40;
/// Findings that are drawn in all. The first of each problem is drawn in any case.
pub const DRAWN_FINDINGS: usize = 1000;

/// Clients of one problem that are told apart, to rank it and to find what they share.
pub const VICTIMS: usize = 1 << 16;
/// Pairs of client address and listener that are kept, to tell whether a problem spares any.
pub const BYSTANDERS: usize = 4096;
/// Addresses whose endings `summary` counts, at about 130 bytes each. Past this the rarest are forgotten.
pub const ENDING_ADDRESSES: usize = 28_000;
