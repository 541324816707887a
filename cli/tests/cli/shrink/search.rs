use anyhow::{Result, bail};
use shaderdump_shrink::{Judge, Search, bytes};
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

/// The result, and every candidate that was judged.
fn shrunk(input: &[u8], jobs: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
    let asked = Mutex::new(Vec::new());
    let judge = |data: &[u8]| {
        asked.lock().unwrap().push(data.to_vec());
        holds_in_order(data, &[201, 202, 203, 204])
    };
    let mut search = Search::new(input, &judge, jobs);
    bytes::shrink(&mut search).unwrap();
    (search.best().to_vec(), asked.lock().unwrap().clone())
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

#[test]
fn the_earliest_candidate_wins_though_a_later_one_is_judged_first() {
    let later_is_done = std::sync::Barrier::new(2);
    let judge = |data: &[u8]| {
        later_is_done.wait();
        std::thread::sleep(std::time::Duration::from_millis(if data == b"a" { 50 } else { 0 }));
        true
    };
    let mut search = Search::new(b"ab", &judge, 2);
    let winner = search.try_in_order([("first", b"a".to_vec()), ("second", b"b".to_vec())]);
    assert_eq!((winner.unwrap(), &*search.best()), (Some("first"), &b"a"[..]));
}

#[test]
fn an_error_ends_the_search_and_the_best_stays() {
    struct Tiring;
    impl Judge for Tiring {
        fn accepts(&self, data: &[u8]) -> Result<bool> {
            if data.len() == 2 { bail!("tired") } else { Ok(data.len() >= 4) }
        }
    }
    let mut search = Search::new(b"abcdefgh", &Tiring, 1);
    assert_eq!(bytes::shrink(&mut search).unwrap_err().to_string(), "tired");
    assert_eq!(&*search.best(), b"abcd");
}
