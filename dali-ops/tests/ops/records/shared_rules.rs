//! Epochs, shards, checkpoints and bad samples work on records as they do on files.

use dali_ops::PipelineBuilder;

use super::*;

fn labels_of(reader: TfRecordReader) -> PipelineBuilder<Node> {
    let graph = Graph::new();
    let [label] = graph.source(reader.features("image/label:int64[]").with_outputs());
    graph.pipeline(label).batch_size(2).threads(1)
}

fn epoch(pipeline: &mut Pipeline<Node>) -> Vec<i64> {
    pipeline.epoch().flat_map(|labels| labels.unwrap().to_scalars::<i64>().unwrap()).collect()
}

#[test]
fn shards_share_out_the_records_of_all_files() {
    let shard = |id| tfrecord::reader().random_shuffle(true).num_shards(4).shard_id(id);
    let shards = (0..4).flat_map(|id| epoch(&mut labels_of(shard(id)).build().unwrap()));
    let mut labels = Vec::from_iter(shards);
    assert!(!labels.is_sorted());
    labels.sort_unstable();
    assert_eq!(labels, Vec::from_iter(-1..5));
}

#[test]
fn a_checkpoint_follows_moved_files_and_refuses_others() {
    let whole = fs::read(fixture("tfrecord/0.tfrecord")).unwrap();
    let first = 16 + usize::from(whole[0]);
    let rotated = [&whole[first..], &whole[..first]].concat();
    let [here, there, other] = [&whole, &whole, &rotated].map(|bytes| temporary(bytes));
    let of = |path| labels_of(TfRecordReader::new().path(path));
    let mut pipeline = of(&here.1).build().unwrap();
    pipeline.run().unwrap();
    let checkpoint = pipeline.checkpoint().unwrap();
    assert_eq!(epoch(&mut of(&there.1).resume(&checkpoint).build().unwrap()), [1, 2]);
    let refusal = assert_mentions(of(&other.1).resume(&checkpoint).build(), &[]);
    assert_eq!(refusal.kind(), ErrorKind::Checkpoint);
}

#[test]
fn a_bad_record_can_be_skipped() {
    let mut bytes = fs::read(fixture("tfrecord/0.tfrecord")).unwrap();
    bytes[20] ^= 1;
    let (_folder, path) = temporary(&bytes);
    let builder = labels_of(TfRecordReader::new().path(path)).max_bad_samples(1);
    assert_eq!(epoch(&mut builder.build().unwrap()), [0, 1, 2]);
}
