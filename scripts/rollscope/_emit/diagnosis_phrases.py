"""Every phrase of the diagnosis, in English and Chinese. Fields are those of a finding's evidence."""

from typing import NamedTuple

Phrase = tuple[str, str]


class Wording(NamedTuple):
    """A sentence of `evidence` is left out when one of its fields is unknown."""

    title: Phrase
    evidence: tuple[Phrase, ...]
    advice: Phrase


FINDINGS = {
    "slow_engine": Wording(
        ("Engine {subject} is slow", "引擎 {subject} 偏慢"),
        (
            (
                "At equal concurrency a token took it {tpot_ms:,.1f} ms and its peers {peer_tpot_ms:,.1f} ms:"
                " {slowdown:.2f} times as long, over {compared_requests:,} requests.",
                "并发相同时，它每个token耗时 {tpot_ms:,.1f} ms，其他引擎为 {peer_tpot_ms:,.1f} ms，"
                "即 {slowdown:.2f} 倍（基于 {compared_requests:,} 个请求）。",
            ),
        ),
        (
            "Check its device for throttling and other processes, and its settings against its peers'."
            " `rollscope probe` compares engines outside training.",
            "检查该设备是否降频或被其他进程占用，配置是否与其他引擎一致。"
            "可用 `rollscope probe` 在训练之外对比各引擎。",
        ),
    ),
    "load_imbalance": Wording(
        ("Engine {subject} had too much of the load", "引擎 {subject} 负载过重"),
        (
            (
                "It got {requests:,} requests and the mean peer {peer_requests:,.0f}.",
                "它收到 {requests:,} 个请求，其他引擎平均 {peer_requests:,.0f} 个。",
            ),
            (
                "It held {in_flight_ratio:.1f} times as many at once.",
                "其在途请求数是其他引擎的 {in_flight_ratio:.1f} 倍。",
            ),
            (
                "Requests queued {queued_s:,.0f} s there and {peer_queued_s:,.0f} s on the mean peer;"
                " for {queued_beside_room_s:,.0f} s of that a peer had room.",
                "请求在该引擎共排队 {queued_s:,.0f} s，其他引擎平均 {peer_queued_s:,.0f} s；"
                "其中 {queued_beside_room_s:,.0f} s 内其他引擎尚有空位。",
            ),
        ),
        (
            "Route new trajectories to the least loaded engine, and let them leave one that has a queue.",
            "把新轨迹分给负载最低的引擎，并允许轨迹离开正在排队的引擎。",
        ),
    ),
    "queue_bound": Wording(
        ("Requests queued for want of capacity", "引擎容量不足，请求排队"),
        (
            (
                "They spent {queued_share:.0%} of their time on the engines queued.",
                "请求在引擎上有 {queued_share:.0%} 的时间在排队。",
            ),
            (
                "Queues formed at {running:,} running requests an engine, and reached {peak_queued:,}.",
                "单个引擎运行 {running:,} 个请求时出现排队，队列最长 {peak_queued:,} 个。",
            ),
            (
                "With no queue a rollout would at best take {no_queue_s:,.1f} s, not {duration_s:,.1f} s.",
                "若无排队，一次rollout最好可从 {duration_s:,.1f} s 降到 {no_queue_s:,.1f} s。",
            ),
            (
                "At the measured rate the busiest engine's tokens need {no_queue_floor_s:,.1f} s.",
                "按实测速率，最忙的引擎处理完其token需要 {no_queue_floor_s:,.1f} s。",
            ),
        ),
        (
            "Add engines, or let each run more at once (max_num_seqs) if its KV cache has room.",
            "增加引擎；若KV cache尚有余量，可调大单引擎并发上限（max_num_seqs）。",
        ),
    ),
    "env_bound": Wording(
        ("Tools held the rollout up", "工具调用拖慢了rollout"),
        (
            (
                "Tool calls took {env_share:.0%} of the mean trajectory's time,"
                " and {critical_env_share:.0%} of the critical one's.",
                "工具调用占轨迹平均耗时的 {env_share:.0%}，占关键轨迹的 {critical_env_share:.0%}。",
            ),
            ("By share of tool time: {tools}.", "按工具耗时占比：{tools}。"),
            (
                "A time-out at their p95, {env_p95_s:,.1f} s, would save {saved_by_cap_s:,.1f} s.",
                "若在其P95（{env_p95_s:,.1f} s）处超时，可节省 {saved_by_cap_s:,.1f} s。",
            ),
        ),
        (
            "Give the tools more workers, a cache or a time-out; more trajectories would fill the engines.",
            "为工具增加并发、缓存或超时，并同时运行更多轨迹以填满引擎。",
        ),
    ),
    "router_wait": Wording(
        ("Requests were slow to reach an engine", "请求到达引擎前等待过久"),
        (
            (
                "The way took {per_request_s:,.2f} s a request, {route_share:.0%} of a trajectory's time.",
                "每个请求到达引擎平均需要 {per_request_s:,.2f} s，占轨迹耗时的 {route_share:.0%}。",
            ),
            (
                "{before_choice_s:,.2f} s of it passed before the router chose an engine.",
                "其中 {before_choice_s:,.2f} s 发生在路由器选定引擎之前。",
            ),
        ),
        (
            "Look for a limit on requests in flight, a full connection pool, or a blocked event loop.",
            "检查在途请求数上限、连接池是否已满，以及事件循环中是否有阻塞操作。",
        ),
    ),
    "preemption": Wording(
        ("Requests were preempted", "请求被抢占"),
        (
            (
                "{preempted:,} of {requests:,} requests lost their place after their first token.",
                "{requests:,} 个请求中有 {preempted:,} 个在首个token之后被抢占。",
            ),
        ),
        (
            "Give the KV cache more memory (gpu_memory_utilization), or run fewer at once (max_num_seqs).",
            "增大KV cache显存（gpu_memory_utilization），或调小并发上限（max_num_seqs）。",
        ),
    ),
    "cache_miss_on_switch": Wording(
        ("Changing engine lost the prefix cache", "切换引擎导致前缀缓存失效"),
        (
            (
                "Prefill took {switch_prefill_ms:,.0f} ms after a change of engine ({switches:,} steps)"
                " and {stay_prefill_ms:,.0f} ms without ({stays:,} steps).",
                "切换引擎后prefill耗时 {switch_prefill_ms:,.0f} ms（{switches:,} 步），"
                "不切换时为 {stay_prefill_ms:,.0f} ms（{stays:,} 步）。",
            ),
        ),
        (
            "Keep a trajectory on one engine unless that has a queue, or share the KV cache between engines.",
            "除非引擎在排队，否则让一条轨迹固定使用同一引擎；或在引擎间共享KV cache。",
        ),
    ),
    "long_tail": Wording(
        ("Most trajectories waited for a few", "多数轨迹在等待少数长尾轨迹"),
        (
            (
                "The mean trajectory waited {waiting_share:.0%} of the rollout for the last,"
                " and {tail_share:.0%} of the rollout came after 90% had ended.",
                "轨迹结束后平均还要等待rollout时长的 {waiting_share:.0%}；"
                "90%的轨迹结束之后的时间占 {tail_share:.0%}。",
            ),
            (
                "The critical trajectory wrote {critical_tokens_ratio:.1f} times the mean's tokens.",
                "关键轨迹的输出token数是平均值的 {critical_tokens_ratio:.1f} 倍。",
            ),
            (
                "The longest tail was in iteration {worst_key}, behind {worst_app_id}.",
                "最长的尾部出现在迭代 {worst_key}，关键轨迹为 {worst_app_id}。",
            ),
            (
                "{explained_s:,.1f} s of the tail is charged to other findings.",
                "尾部中有 {explained_s:,.1f} s 已计入其他结论。",
            ),
        ),
        (
            "Start more trajectories than needed and stop at 90%, carry unfinished ones over, or start long"
            " prompts first. Dropping the slowest biases training towards short episodes.",
            "多采样并在90%完成时停止，或把未完成的轨迹留到下一轮，或先启动耗时长的prompt。"
            "丢弃最慢的轨迹会使训练偏向短回合。",
        ),
    ),
    "length_cap": Wording(
        ("Replies ran on to a limit of {tokens:,} tokens", "回复达到 {tokens:,} token的长度上限"),
        (
            (
                "{capped_replies:,} of {replies:,} replies stopped there; the others had"
                " {other_reply_tokens:,.0f} tokens on average.",
                "{replies:,} 条回复中有 {capped_replies:,} 条在此截止，"
                "其余平均 {other_reply_tokens:,.0f} 个token。",
            ),
            ("They took {capped_s:,.0f} s of request time.", "这些请求共耗时 {capped_s:,.0f} s。"),
        ),
        (
            "Read a few. If they loop, check the stop tokens and penalise repetition; if not, raise the cap.",
            "抽查几条：若在重复，检查停止符并加入重复惩罚；否则说明回复被截断。",
        ),
    ),
    "regression": Wording(
        ("From iteration {from_key}, {change}", "自迭代 {from_key} 起，{change}"),
        (
            (
                "It went from {before:,.4g} to {after:,.4g} {unit},"
                " and the mean rollout from {duration_before_s:,.1f} s to {duration_after_s:,.1f} s.",
                "从 {before:,.4g} 升至 {after:,.4g} {unit}，"
                "rollout平均时长从 {duration_before_s:,.1f} s 变为 {duration_after_s:,.1f} s。",
            ),
            ("{nature}", "{nature}"),
            ("It passed after iteration {last_key}.", "迭代 {last_key} 之后已恢复。"),
        ),
        (
            "Find what changed at that iteration: a restart, a setting, a host or the data.",
            "排查该迭代前后的变化：重启、配置、机器或数据。",
        ),
    ),
}

# For a finding that may or may not have a subject.
TITLES_WITH_SUBJECT = {
    "env_bound": ("The tool {subject} held the rollout up", "工具 {subject} 拖慢了rollout"),
    "preemption": ("Requests were preempted on engine {subject}", "引擎 {subject} 上的请求被抢占"),
}
TOOL = ("{tool} {share:.0%} ({mean_s:,.2f} s a call)", "{tool} {share:.0%}（每次 {mean_s:,.2f} s）")

_MS_A_STEP = ("ms a step", "ms/步")
# By a regression's subject: the change, its unit, and the factor from the evidence to that unit.
REGRESSIONS = {
    "outputs": (
        ("longer outputs lengthened decode", "输出变长，decode时间增加"),
        ("tokens a reply", "token/条"),
        1,
    ),
    "steps": (("trajectories took more steps", "轨迹步数增加"), ("steps a trajectory", "步/轨迹"), 1),
    "decode": (("decode was slower", "decode变慢"), ("ms a token", "ms/token"), 1000),
    "prefill": (("prefill was slower", "prefill变慢"), _MS_A_STEP, 1000),
    "queue": (("the queue was longer", "排队变久"), _MS_A_STEP, 1000),
    "llm_unsplit": (("LLM calls were slower", "LLM调用变慢"), _MS_A_STEP, 1000),
    "llm_per_token": (("LLM calls were slower", "LLM调用变慢"), ("ms a token", "ms/token"), 1000),
    "env": (("tool calls (env) were slower", "工具调用（env）变慢"), ("s a call", "s/次"), 1),
    "route": (("the route to an engine was slower", "路由变慢"), _MS_A_STEP, 1000),
    "other": (("the agent's own work between calls was slower", "智能体自身的处理变慢"), _MS_A_STEP, 1000),
}
ONLY_MORE_WORK = (
    "It is only longer outputs: no phase regressed per token or call.",
    "仅是输出变长：各阶段的单位耗时没有明显上升。",
)
SLOWER_WORK = ("The same work took longer.", "相同的工作量耗时更长。")
MORE_WORK_ADVICE = (
    "The policy or the data changed, not the system. If the reward did not rise too, penalise length.",
    "变化来自策略或数据，而非系统。确认奖励是否同步上升；若没有，可加入长度惩罚。",
)

COST = ("about {cost_s:,.1f} s lost", "约损失 {cost_s:,.1f} s")
NO_COST = ("fixing it alone would save no time", "仅解决此项不会缩短rollout")
UNKNOWN_COST = ("cost unknown", "损失未知")
ITERATIONS = (("iteration {}", "迭代 {}"), ("iterations {}", "迭代 {}"))
AND_MORE = ("{} and {:,} more", "{} 等，另有 {:,} 个")

CAVEAT = (
    "Estimates work out every trajectory's end again and take the latest. They ignore feedback through"
    " batching, and their savings don't add. no_queue is a best case: a saturated engine still needs the"
    " time that its tokens take at the measured rate.",
    "估算方法是重新计算每条轨迹的结束时间并取最晚者。估算不考虑批处理带来的反馈，各项节省不可相加。"
    "no_queue 是最好情况：饱和的引擎仍需按实测速率处理完其token。",
)
