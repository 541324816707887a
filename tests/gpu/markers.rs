use crate::rig::{OPTIONS, Rig};
use shaderdump::gpu::{MarkerId, Resolved, ShaderId};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it only forwards.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn name(rig: &Rig, id: MarkerId) -> String {
    match rig.tracker.resolve(id) {
        Resolved::Found(marker) => format!("{} in {}", marker.name, marker.frame),
        other => format!("{other:?}"),
    }
}

#[test]
fn an_id_older_than_four_frames_is_expired_and_never_another_marker() {
    let rig = Rig::new(OPTIONS);
    let mut ids = Vec::new();
    for frame in 0..9 {
        // Frame 6 has no marker.
        ids.extend((frame != 6).then(|| rig.tracker.marker(format_args!("draw {frame}"), &[])));
        (frame < 8).then(|| rig.tracker.next_frame());
    }
    let names: Vec<_> = ids.iter().map(|id| name(&rig, *id)).collect();
    assert_eq!(
        names,
        [&["Expired"; 5][..], &["draw 5 in 5", "draw 7 in 7", "draw 8 in 8"]].concat()
    );
    assert_eq!([0, 9, u64::MAX].map(|id| name(&rig, MarkerId(id))), ["Unknown"; 3]);
}

#[test]
fn a_marker_allocates_nothing_once_the_history_has_gone_round() {
    let rig = Rig::new(OPTIONS);
    let frames = |count| {
        let before = ALLOCATIONS.get();
        for _ in 0..count {
            (0..100).for_each(|draw| {
                _ = rig.tracker.marker(format_args!("draw {draw}"), &[ShaderId(1), ShaderId(2)])
            });
            rig.tracker.next_frame();
        }
        ALLOCATIONS.get() - before
    };
    assert!(frames(4) > 0);
    assert_eq!(frames(100), 0);
}

#[test]
fn threads_get_their_own_markers_back() {
    let rig = Rig::new(OPTIONS);
    let mark = |thread| {
        Vec::from_iter((0..500).map(|n| {
            (rig.tracker.marker(format_args!("{thread}.{n}"), &[]), format!("{thread}.{n} in 0"))
        }))
    };
    let marked = std::thread::scope(|scope| {
        [0, 1, 2, 3, 4, 5, 6, 7]
            .map(|thread| scope.spawn(move || mark(thread)))
            .map(|t| t.join().unwrap())
    });
    marked.concat().into_iter().for_each(|(id, expected)| assert_eq!(name(&rig, id), expected));
}

#[test]
fn a_host_with_no_frames_and_long_names_stays_bounded() {
    let rig = Rig::new(OPTIONS.frames(1));
    let first = rig.tracker.marker(format!("a{}", "é".repeat(200)), &[]);
    assert_eq!(name(&rig, first), format!("a{} in 0", "é".repeat(127)));
    let last = (0..70_000).map(|_| rig.tracker.marker("next", &[])).max().unwrap();
    assert_eq!([first, last].map(|id| name(&rig, id)), ["Expired", "next in 0"]);
}
