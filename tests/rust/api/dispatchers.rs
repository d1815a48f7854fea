use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use tenon::{DType, Dispatcher, Graph, Model, Result, TensorView, ThreadPool, dims};

use crate::support::{Deletions, assert_panics};

struct Rayon {
    pool: rayon::ThreadPool,
    jobs: AtomicUsize,
}

impl Rayon {
    fn new() -> Arc<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(3)
            .build()
            .unwrap();
        Arc::new(Self {
            pool,
            jobs: AtomicUsize::new(0),
        })
    }
}

// SAFETY: a scope ends only when all that it spawned has.
unsafe impl ThreadPool for Rayon {
    fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    fn run(&self, count: usize, work: &(dyn Fn() + Sync)) {
        self.jobs.fetch_add(1, Ordering::Relaxed);
        self.pool
            .scope(|scope| (0..count).for_each(|_| scope.spawn(|_| work())));
    }
}

struct Broken;

// SAFETY: it starts no calls.
unsafe impl ThreadPool for Broken {
    fn threads(&self) -> usize {
        2
    }

    fn run(&self, _: usize, _: &(dyn Fn() + Sync)) {
        panic!("pool")
    }
}

#[test]
fn tasks_run_in_order_and_each_index_once() -> Result<()> {
    let rayon = Rayon::new();
    for asynchronous in [false, true] {
        let options = Dispatcher::options().asynchronous(asynchronous);
        for options in [
            options.clone().threads(2),
            options.thread_pool(rayon.clone()),
        ] {
            let dispatcher = options.create()?;
            let (log, entries) = mpsc::channel();
            let (first, last, threads) = (log.clone(), log.clone(), dispatcher.threads());
            dispatcher.submit(move || first.send(0).unwrap())?;
            dispatcher.submit_indexed(99, move |index, thread| {
                assert!(thread < threads);
                log.send(index + 1).unwrap();
            })?;
            dispatcher.submit(move || last.send(100).unwrap())?;
            dispatcher.sync()?;

            let mut entries: Vec<_> = entries.try_iter().collect();
            entries[1..100].sort();
            assert!(entries.into_iter().eq(0..=100));
        }
    }
    assert_eq!(
        (
            rayon.jobs.load(Ordering::Relaxed),
            Arc::strong_count(&rayon)
        ),
        (2, 1)
    );
    Ok(())
}

#[test]
fn a_tasks_panic_resumes_once_and_later_tasks_run() -> Result<()> {
    let (dispatcher, deletions) = (
        Dispatcher::options().asynchronous(true).create()?,
        Deletions::default(),
    );
    let held = deletions.deleter(());
    dispatcher.submit_indexed(3, move |_, _| assert!(held.is_empty(), "indexed"))?;
    let later = deletions.deleter(());
    dispatcher.submit(move || drop(later))?;
    assert_panics(|| dispatcher.sync(), "indexed");
    assert_eq!(deletions.count(), 2);
    dispatcher.sync()?;

    dispatcher.submit(|| panic!("single"))?;
    assert_panics(|| drop(dispatcher), "single");
    Ok(())
}

#[test]
fn a_task_cannot_wait_for_its_own_dispatcher() -> Result<()> {
    let dispatcher = Arc::new(Dispatcher::options().asynchronous(true).create()?);
    let (own, (sender, receiver)) = (dispatcher.clone(), mpsc::channel());
    dispatcher.submit(move || sender.send(own.sync()).unwrap())?;
    assert!(receiver.recv().unwrap().is_err());
    dispatcher.sync()
}

#[test]
fn a_pool_that_panics_leaves_no_work_undone() -> Result<()> {
    let dispatcher = Dispatcher::options()
        .asynchronous(true)
        .thread_pool(Arc::new(Broken))
        .create()?;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    dispatcher.submit_indexed(5, move |index, _| log.lock().unwrap().push(index))?;
    assert_panics(|| dispatcher.sync(), "pool");
    assert_eq!(seen.lock().unwrap().len(), 5);
    Ok(())
}

#[test]
fn a_model_runs_on_the_users_pool_and_lets_it_go() -> Result<()> {
    const SIZE: usize = 256;
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims![SIZE, SIZE])?;
    let y = graph.node("MatMul", [x, x]).add()?;
    graph.output("y", y)?;
    let ones = vec![1f32; SIZE * SIZE];
    let inputs = [("x", TensorView::new(&[SIZE, SIZE], &ones)?)];

    let rayon = Rayon::new();
    let out = Model::options()
        .thread_pool(rayon.clone())
        .compile(&graph)?
        .run(inputs)?;
    assert_eq!(out["y"].as_slice::<f32>()?, vec![SIZE as f32; SIZE * SIZE]);
    assert!(rayon.jobs.load(Ordering::Relaxed) > 0);
    assert!(
        Model::options()
            .thread_pool(rayon.clone())
            .load_memory(&[])
            .is_err()
    );
    assert_eq!(Arc::strong_count(&rayon), 1);

    let broken = Model::options()
        .thread_pool(Arc::new(Broken))
        .compile(&graph)?;
    assert_panics(|| broken.run(inputs), "pool");
    Ok(())
}
