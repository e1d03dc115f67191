//! Spreading the samples of several data sets evenly over the places of an epoch.

/// How many samples each data set gives to an epoch.
#[derive(Clone)]
pub(super) struct Mix(Vec<usize>);

impl Mix {
    /// With no `weights` there is one data set.
    pub fn new(weights: &[f64], len: usize) -> Self {
        let (total, mut sum, mut given) = (weights.iter().sum::<f64>(), 0.0, 0);
        let quota = |weight: &f64| {
            sum += weight;
            let reached = if sum < total {
                len.min((sum / total * len as f64).round() as usize)
            } else {
                len
            };
            reached - std::mem::replace(&mut given, reached)
        };
        Self(if weights.is_empty() { vec![len] } else { weights.iter().map(quota).collect() })
    }

    pub fn len(&self) -> usize {
        self.0.iter().sum()
    }

    pub fn quota(&self, set: usize) -> usize {
        self.0[set]
    }

    /// The data set's share of `whole`.
    pub fn part_of(&self, set: usize, whole: u64) -> u64 {
        (u128::from(whole) * self.0[set] as u128 / self.len() as u128) as u64
    }

    /// Enough places to hold `count` more samples of the data set.
    pub fn places_for(&self, set: usize, count: usize) -> usize {
        let count = (count + self.0.len() - 1) as u128;
        (count * self.len() as u128).div_ceil(self.0[set] as u128).min(self.len() as u128) as usize
    }

    /// The samples that each data set has before `place`. Each takes its places evenly from those
    /// that the earlier ones have left.
    fn counts(&self, mut place: usize) -> impl Iterator<Item = usize> {
        let mut left = self.len();
        self.0.iter().map(move |&quota| {
            let count = (place as u128 * quota as u128 / left.max(1) as u128) as usize;
            (place, left) = (place - count, left - quota);
            count
        })
    }

    pub fn before(&self, set: usize, place: usize) -> usize {
        self.counts(place).nth(set).unwrap_or(0)
    }

    /// The data set at `place`, and the number of its samples before.
    pub fn locate(&self, place: usize) -> (usize, usize) {
        let mut steps = self.counts(place).zip(self.counts(place + 1)).enumerate();
        let (set, (before, _)) =
            steps.find(|(_, (before, after))| after > before).expect("each place has a sample");
        (set, before)
    }
}
