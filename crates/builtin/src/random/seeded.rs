//! Seeded draws. Pulumi's plugin takes them from Go's `math/rand`, and a seed must give the same result here.
//!
//! That generator is the recurrence `t[k] = t[k - 607] + t[k - 273]` over 64-bit words.

use std::collections::VecDeque;
use std::sync::LazyLock;

const LONG_LAG: usize = 607;
const SHORT_LAG: usize = 273;
const GAP: usize = LONG_LAG - SHORT_LAG;
/// Go mixes each seed with the state that the seed 1 reaches after this many steps.
const WARM_UP_STEPS: u64 = 7_800_000_000_000;
const LEHMER_MODULUS: i64 = (1 << 31) - 1;

/// The last `LONG_LAG` terms, the oldest first.
pub(super) struct Seeded(VecDeque<u64>);

impl Seeded {
    pub(super) fn new(seed: &str) -> Self {
        static WARM: LazyLock<Vec<u64>> = LazyLock::new(warm_table);
        let number = crc::Crc::<u64>::new(&crc::CRC_64_GO_ISO).checksum(seed.as_bytes()).cast_signed();
        let table: Vec<u64> = fill(number, 20).iter().zip(&*WARM).map(|(word, warm)| word ^ warm).collect();
        Self(in_order_of_age(&table).collect())
    }

    /// A number from 0 up to, but not including, `bound`.
    pub(super) fn below(&mut self, bound: u64) -> u64 {
        let bits = if bound < 1 << 31 { 31 } else { 63 };
        let unbiased = (1 << bits) - (1 << bits) % bound;
        loop {
            let drawn = (self.step() << 1) >> (64 - bits);
            if drawn < unbiased {
                return drawn % bound;
            }
        }
    }

    /// The numbers below `length`, in a random order.
    pub(super) fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order = Vec::with_capacity(length);
        for next in 0..length {
            order.push(next);
            order.swap(next, self.below(next as u64 + 1) as usize);
        }
        order
    }

    fn step(&mut self) -> u64 {
        self.0[0] = self.0[0].wrapping_add(self.0[GAP]);
        self.0.rotate_left(1);
        self.0[LONG_LAG - 1]
    }
}

/// Spreads a seed over a table, three values of a Lehmer generator to a word.
fn fill(seed: i64, shift: u32) -> Vec<u64> {
    let start = Some(seed.rem_euclid(LEHMER_MODULUS)).filter(|&start| start != 0).unwrap_or(89_482_311);
    let mut values =
        std::iter::successors(Some(start), |value| Some(value * 48_271 % LEHMER_MODULUS)).skip(21);
    let mut word = || values.by_ref().take(3).fold(0, |word, value| (word << shift) ^ value.cast_unsigned());
    (0..LONG_LAG).map(|_| word()).collect()
}

/// Where Go's table keeps the term `k`.
fn slot(k: u64) -> usize {
    (GAP - 1 + LONG_LAG - (k % LONG_LAG as u64) as usize) % LONG_LAG
}

fn in_order_of_age(table: &[u64]) -> impl Iterator<Item = u64> {
    (0..LONG_LAG as u64).map(|k| table[slot(k)])
}

/// Jumps over the warm-up: `x^n`, modulo the recurrence's polynomial, holds the weight of each first term in term `n`.
fn warm_table() -> Vec<u64> {
    let first: Vec<u64> = in_order_of_age(&fill(1, 10)).collect();
    let mut weights = vec![1];
    for bit in (0..=WARM_UP_STEPS.ilog2()).rev() {
        weights = reduced(squared(&weights));
        if WARM_UP_STEPS >> bit & 1 == 1 {
            weights = times_x(weights);
        }
    }
    let mut table = vec![0; LONG_LAG];
    for k in (WARM_UP_STEPS..).take(LONG_LAG) {
        let products = weights.iter().zip(&first).map(|(weight, term)| weight.wrapping_mul(*term));
        table[slot(k)] = products.fold(0, u64::wrapping_add);
        weights = times_x(weights);
    }
    table
}

fn squared(polynomial: &[u64]) -> Vec<u64> {
    let mut square = vec![0_u64; 2 * polynomial.len() - 1];
    for (power, left) in polynomial.iter().enumerate() {
        for (sum, right) in square[power..].iter_mut().zip(polynomial) {
            *sum = sum.wrapping_add(left.wrapping_mul(*right));
        }
    }
    square
}

fn times_x(mut polynomial: Vec<u64>) -> Vec<u64> {
    polynomial.insert(0, 0);
    reduced(polynomial)
}

fn reduced(mut polynomial: Vec<u64>) -> Vec<u64> {
    for power in (LONG_LAG..polynomial.len()).rev() {
        for lag in [LONG_LAG, SHORT_LAG] {
            polynomial[power - lag] = polynomial[power - lag].wrapping_add(polynomial[power]);
        }
    }
    polynomial.truncate(LONG_LAG);
    polynomial
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The right-hand sides are what Go 1.26 prints for the same seeds.
    #[test]
    fn a_seed_gives_what_it_gives_in_go() {
        assert_eq!(Seeded::new("12345").below(3), 2);
        assert_eq!(Seeded::new("plumb").below(1_000_000), 182_776);
        assert_eq!(Seeded::new("é").below((1 << 40) + 1), 557_719_366_815);
        assert_eq!(Seeded::new("a").below(64), 14);
        assert_eq!(Seeded::new("-").permutation(5), [0, 2, 1, 4, 3]);
    }
}
