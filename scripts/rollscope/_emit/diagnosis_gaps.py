"""What to say of each kind of `missing`: what is unknown, what follows from it, and how to get it."""

from rollscope._emit.diagnosis_phrases import Phrase

GAPS: dict[str, tuple[Phrase, Phrase, Phrase]] = {
    "times": (
        ("No request has a time", "请求均无时间戳"),
        ("Nothing can be said of these iterations.", "无法分析这些迭代。"),
        ("See problems.csv.", "请查看 problems.csv。"),
    ),
    "trajectories": (
        ("No trajectories", "缺少轨迹信息"),
        (
            "Only the engines' side is known: no critical path, tail, tools, router or regression.",
            "只有引擎侧数据：无法分析关键路径、长尾、工具、路由和性能回退。",
        ),
        ("Add the driver's log, app_stats or a steps file.", "请加入driver日志、app_stats或steps文件。"),
    ),
    "engine_phases": (
        ("No engine phases", "缺少引擎各阶段数据"),
        (
            "Queue, prefill and decode are one figure, llm_unsplit, so slow_engine, queue_bound, preemption"
            " and cache_miss_on_switch can't be judged.",
            "排队、prefill和decode合计为 llm_unsplit，因此无法判断 slow_engine、queue_bound、preemption"
            " 和 cache_miss_on_switch。",
        ),
        ("Add the engines' dumps or vLLM's spans.", "请加入引擎的dump或vLLM的span文件。"),
    ),
    "joined_engine_records": (
        ("The engines' records match no trajectory", "引擎记录与轨迹无法对应"),
        ("Engines are judged, but not what they cost.", "可以判断引擎的问题，但无法估算其损失。"),
        ("See the ids in problems.csv.", "请查看 problems.csv 中的id示例。"),
    ),
    "queue": (
        ("No queue times", "缺少排队时间"),
        (
            "Queue and prefill are one figure, llm_unsplit, so queue_bound, preemption and"
            " cache_miss_on_switch can't be judged.",
            "排队和prefill合计为 llm_unsplit，因此无法判断 queue_bound、preemption 和 cache_miss_on_switch。",
        ),
        ("Add a source that has schedule_tick.", "请加入带有 schedule_tick 的数据源。"),
    ),
    "addresses": (
        ("No engine addresses", "缺少引擎地址"),
        ("Engines can't be compared.", "无法比较各引擎。"),
        ("Add the router's lines, app_stats or dumps.", "请加入路由日志、app_stats或dump。"),
    ),
    "peers": (
        ("Only one engine", "只有一个引擎"),
        ("slow_engine and load_imbalance need a peer.", "slow_engine 和 load_imbalance 需要其他引擎作对比。"),
        ("If there were others, add their files.", "若还有其他引擎，请加入其文件。"),
    ),
    "equal_load": (
        ("No two engines decoded under the same load", "各引擎从未处于相同负载"),
        ("A slow engine can't be told from a busy one.", "无法区分引擎是慢还是忙。"),
        ("Give them the same load with `rollscope probe`.", "可用 `rollscope probe` 施加相同负载。"),
    ),
    "tool_times": (
        ("No tool times", "缺少工具耗时"),
        (
            "env_bound can't be judged; time between calls is `other`.",
            "无法判断 env_bound；调用间隔计入 other。",
        ),
        ("Record env_start_tick and env_end_tick.", "请记录 env_start_tick 和 env_end_tick。"),
    ),
    "tool_names": (
        ("No tool names", "缺少工具名称"),
        ("A slow tool can't be named.", "无法指出哪个工具慢。"),
        ("Give `tool` in a steps file.", "请在steps文件中提供 `tool`。"),
    ),
    "reply_lengths": (
        ("No reply lengths", "缺少回复长度"),
        ("Longer outputs can't be told from slower ones.", "无法区分输出变长与速度变慢。"),
        ("Add a source that has output_len.", "请加入带有 output_len 的数据源。"),
    ),
    "common_start": (
        ("Trajectories did not start together", "轨迹并非同时开始"),
        (
            "They may be several rollouts, so long_tail is not judged.",
            "可能包含多次rollout，因此不判断 long_tail。",
        ),
        ("If so, add a source that numbers the iterations.", "若是如此，请加入带迭代编号的数据源。"),
    ),
    "end_of_iteration": (
        ("The iteration seems unfinished", "该迭代似乎尚未结束"),
        ("It is left out of long_tail and regression.", "long_tail 和 regression 不计入该迭代。"),
        ("Run again once it has ended.", "待其结束后重新运行。"),
    ),
    "history": (
        ("Fewer than four iterations", "迭代不足四个"),
        ("regression can't be judged.", "无法判断 regression。"),
        ("`rollscope compare` compares two runs.", "可用 `rollscope compare` 对比两次运行。"),
    ),
    "rewards": (
        ("No rewards", "缺少奖励"),
        ("Time can't be set against reward.", "无法对照耗时与奖励。"),
        ("The driver's log or a steps file may have them.", "driver日志或steps文件中可能有。"),
    ),
    "train_step": (
        ("No training step times", "缺少训练步耗时"),
        ("The rollout's share of the step is unknown.", "无法得知rollout在训练步中的占比。"),
        ("The driver's log may have them.", "driver日志中可能有。"),
    ),
}
