//! State that a forked child does not share with its parent.

use crate::os;
use once_cell::race::OnceBox;

/// One `T` for each process. A child never touches its parent's, whose locks another thread may
/// have held at the fork. Nothing here blocks, so an initialiser may also re-enter.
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

    /// For a value that this process has made already.
    pub(crate) fn starting_with(value: T) -> Self {
        let node = Node { pid: os::process_id(), value, child: OnceBox::new() };
        Self(OnceBox::with_value(Box::new(node)))
    }

    /// For one from [`starting_with`](Self::starting_with). `inherit` runs after a fork.
    pub(crate) fn get_or_inherit(&self, inherit: impl Fn(&T) -> T) -> &T {
        self.get_or_init(|parent| inherit(parent.expect("it started with a value")))
    }

    /// `init` gets the parent's value after a fork. Racing threads may each run it; one result stays.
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
