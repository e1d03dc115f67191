use super::*;

#[test]
fn a_chain_on_the_gpu_gives_what_the_cpu_gives() {
    let scene = Scene::batches(1, SAMPLES, 20);
    // Upright and turned samples take different kernels.
    let angles = Batch::from_scalars([0f32, 30.0, 0.0, -70.0, 0.0]).unwrap();
    let chain = |on_gpu: bool| {
        let graph = Graph::new();
        let source = |batch: &Batch| graph.source(ExternalSource::from_batches([batch.clone()]));
        let mut nodes: Vec<Node> = scene.iter().map(source).collect();
        if on_gpu {
            nodes[0] = nodes[0].gpu();
        }
        for step in [random_step(false).angle(source(&angles)), random_step(false)] {
            nodes = graph.apply(step.size(16).with_all_outputs(), &nodes);
        }
        graph
            .pipeline(nodes)
            .batch_size(SAMPLES)
            .poison_buffers(true)
            .build()
            .unwrap()
            .run()
            .unwrap()
            .unwrap()
    };
    for (place, (gpu, cpu)) in chain(true).iter().zip(&chain(false)).enumerate() {
        assert!(gpu.device().is_some());
        check_batch(gpu, cpu).max_error(if place == 0 { 2 } else { 0 }).assert();
    }
}
