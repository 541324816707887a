//! The reducer of plain bytes.

use shaderdump_shrink::{InputKind, shrink_parallel};
use std::collections::HashSet;
use std::sync::Mutex;

fn holds_in_order(data: &[u8], wanted: &[u8]) -> bool {
    let mut rest = data.iter();
    wanted.iter().all(|byte| rest.any(|other| other == byte))
}

/// Noise with four bytes in it that matter.
fn haystack(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut data: Vec<u8> = (0..length).map(|_| random.u8(..200)).collect();
    for (fifth, byte) in (1..).zip(201..205) {
        data[length * fifth / 5] = byte;
    }
    data
}

/// The result, and every candidate that was tested.
fn shrunk(input: &[u8], jobs: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
    let asked = Mutex::new(Vec::new());
    let predicate = |data: &[u8]| {
        asked.lock().unwrap().push(data.to_vec());
        holds_in_order(data, &[201, 202, 203, 204])
    };
    let Ok(best) = shrink_parallel(input, InputKind::Bytes, jobs, &predicate);
    (best, asked.lock().unwrap().clone())
}

#[test]
fn bytes_come_down_to_those_that_matter_and_none_is_judged_twice() {
    for jobs in [1, 4] {
        let (best, asked) = shrunk(&haystack(5000), jobs);
        assert_eq!(best, [201, 202, 203, 204]);
        assert_eq!(asked.iter().collect::<HashSet<_>>().len(), asked.len());
    }
}

#[test]
fn ten_times_the_bytes_take_under_twice_the_tries() {
    let [small, large] = [5000, 50_000].map(|length| shrunk(&haystack(length), 1).1.len());
    assert!(large < 2 * small, "{small} and {large}");
}
