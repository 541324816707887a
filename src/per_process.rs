//! State that a forked child does not share with its parent.
//!
//! `fork` copies all memory but only the calling thread. A lock that another thread held at that
//! moment stays locked in the child for ever. So state with locks lives in a [`PerProcess`], which
//! notices the new pid and gives the child a value of its own.

use crate::os;
use once_cell::race::OnceBox;

/// One `T` for each process, kept as a chain from the first process down to this one. Nothing here
/// blocks, so an initialiser may itself use the same `PerProcess`.
pub(crate) struct PerProcess<T>(OnceBox<Node<T>>);

struct Node<T> {
    pid: u32,
    value: T,
    child: OnceBox<Node<T>>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// Starts with `value` as the value of this process.
    pub(crate) fn starting_with(value: T) -> Self {
        let node = Node { pid: os::process_id(), value, child: OnceBox::new() };
        Self(OnceBox::with_value(Box::new(node)))
    }

    /// Returns this process's value. After a fork, `inherit` makes it from the parent's. `self`
    /// must come from [`starting_with`](Self::starting_with).
    pub(crate) fn get_or_inherit(&self, inherit: impl Fn(&T) -> T) -> &T {
        self.get_or_init(|parent| inherit(parent.expect("it started with a value")))
    }

    /// Returns this process's value, which `init` makes on first use. After a fork, `init` gets the
    /// parent's value, and must not wait for its locks. Racing threads may each run `init`, and one
    /// result is kept.
    pub(crate) fn get_or_init(&self, init: impl Fn(Option<&T>) -> T) -> &T {
        let pid = os::process_id();
        let (mut slot, mut parent) = (&self.0, None);
        loop {
            let node = slot.get_or_init(|| {
                os::locks::note_process();
                Box::new(Node { pid, value: init(parent), child: OnceBox::new() })
            });
            if node.pid == pid {
                return &node.value;
            }
            (slot, parent) = (&node.child, Some(&node.value));
        }
    }
}
