//! Text from users and hosts: decoding it, comparing it, and keeping it text wherever it is shown.

mod decode;
mod escape;
mod spelling;
pub mod units;
mod words;

pub use decode::{NotText, decode, decode_lossy, line_and_column, lines};
pub use escape::{block, command_line, csv_field, excerpt, one_line, powershell_word, shell_word};
pub use spelling::{folded, nearest, same_name};
pub use words::{around, counted, duration, headline, some_of};
