"""The page's own words, in English and Chinese. Those of the findings are the diagnosis's."""

_WORDS = {
    "title": ("Where the rollouts' time went", "Rollout 耗时分析"),
    "findings": ("Findings", "诊断结论"),
    "phases": ("Time by phase", "各阶段耗时"),
    "latencies": ("Latency", "延迟分布"),
    "problems": ("Data problems", "数据问题"),
    "no_script": ("The charts need JavaScript.", "图表需要启用 JavaScript。"),
    # The run
    "iterations": ("Iterations", "迭代数"),
    "rollout_time": ("Time in rollouts", "Rollout 总耗时"),
    "median_rollout": ("Median rollout", "Rollout 耗时中位数"),
    "requests": ("Requests", "请求数"),
    "with_engine_record": ("With an engine record", "有引擎记录"),
    "client_timed": (
        "The client, not the engine, timed {count:,} of the requests: their times include the network "
        "and the server's front end.",
        "有 {count:,} 个请求由客户端而非引擎计时，其耗时包含网络和服务前端的开销。",
    ),
    # Findings
    "lost": ("lost, {share:.1%} of all", "预计损失，占 {share:.1%}"),
    "costs_note": (
        "Time lost is an estimate, and its share is of all time in rollouts. It ignores feedback through "
        "batching, and the figures don't add.",
        "损失为估算值，占比相对于 rollout 总耗时。估算不考虑批处理带来的反馈，各项不可相加。",
    ),
    "advice": ("Try:", "建议："),
    "show": ("Show it", "查看"),
    "show_longest": ("Show the longest", "查看其中最长的一次"),
    "no_findings": ("Nothing stands out in what the input shows.", "现有数据中未发现明显问题。"),
    "missing": ("What this input can't show", "现有数据无法显示的内容"),
    # Phases
    "critical_path_s": ("The trajectory that ended last", "最后结束的轨迹"),
    "phases_s": ("The mean trajectory", "轨迹平均值"),
    "phases_note": (
        "The trajectory that ends last sets the iteration's duration. Click a bar to pick its iteration.",
        "最后结束的轨迹决定迭代时长。点击柱形可选择该迭代。",
    ),
    "before_start": ("Before its start", "开始前"),
    "route": ("Route", "路由"),
    "queue": ("Queue", "排队"),
    "prefill": ("Prefill", "预填充"),
    "decode": ("Decode", "解码"),
    "llm_unsplit": ("LLM call, not split", "LLM 调用（未细分）"),
    "env": ("Tools", "工具调用"),
    "other": ("Other", "其他"),
    "no_trajectories": ("Duration: no trajectory to split it by", "时长（无轨迹，无法细分）"),
    # One iteration
    "iteration": ("Iteration", "迭代"),
    "attempt": ("{iteration}, attempt {attempt}", "{iteration}（第 {attempt} 次尝试）"),
    "previous": ("Previous", "上一个"),
    "next": ("Next", "下一个"),
    "duration": ("Duration", "时长"),
    "trajectories": ("Trajectories", "轨迹数"),
    "tail_share": ("Time after 90% had ended", "90% 轨迹结束后的时间"),
    "waiting_share": ("Time the finished waited", "已结束轨迹的等待时间"),
    "rollout_share": ("Share of the training step", "占训练步比例"),
    "mean_reward": ("Mean reward", "平均奖励"),
    "trace": (
        "Trace, for Perfetto or chrome://tracing:",
        "Trace 文件（用 Perfetto 或 chrome://tracing 打开）：",
    ),
    "left_out": (
        "This iteration's charts are left out, to keep the page small. Its trace has all the detail.",
        "为控制页面大小，已省略该迭代的图表。完整细节见其 trace 文件。",
    ),
    "completion_trajectories": ("Trajectories that had ended", "轨迹完成曲线"),
    "completion_requests": ("Requests that had ended", "请求完成曲线"),
    "what_ifs": ("What if", "假设估算"),
    "change": ("Change", "假设"),
    "saving": ("Saves", "节省"),
    "no_queue": ("No request queued (no_queue)", "没有排队（no_queue）"),
    "no_queue_floor": ("The busiest engine's tokens need", "最忙的引擎处理完其 token 需要"),
    "no_env": ("Tools took no time", "工具调用不耗时"),
    "env_capped_at_p95": ("Tool calls stopped at their p95", "工具调用在 P95 处超时"),
    "no_slow_engine": ("No engine was slow", "没有慢引擎"),
    "first_90_percent": ("The rollout stopped at 90% of trajectories", "90% 的轨迹结束即停止"),
    "running": ("Requests running on each engine", "各引擎运行中的请求"),
    "queued": ("Requests queued on each engine", "各引擎排队中的请求"),
    "calls_in_flight": (
        "Calls in flight to each engine, running or queued, as the agent saw them",
        "智能体侧看到的各引擎在途调用（含运行与排队）",
    ),
    "engines_note": (
        "Means over short spans of time. Point at a row to single out its engine. One iteration's TPOT "
        "is noisy: the findings say which engine is slow.",
        "曲线为短时间段内的平均值。将指针移到某一行可突出显示该引擎。"
        "单次迭代的 TPOT 有波动，引擎是否偏慢以诊断结论为准。",
    ),
    "engine": ("Engine", "引擎"),
    "output_tokens": ("Output tokens", "输出 token"),
    "idle_share": ("Idle", "空闲占比"),
    "idle_from": ("Idle for good from", "彻底空闲于"),
    "preemptions": ("Preemptions", "抢占次数"),
    "slowdown": ("TPOT against peers at equal load", "同等负载下 TPOT 相对其他引擎"),
    "slowest_trajectories": ("Trajectories that ended last", "最后结束的轨迹"),
    "slowest_requests": ("Requests that ended last", "最后结束的请求"),
    "ended_at": ("Ended at", "结束于"),
    "steps": ("Steps", "步数"),
    "terminal_reason": ("Terminal reason", "结束原因"),
    "critical": ("critical", "关键轨迹"),
    "explain": ("Step by step:", "逐步查看："),
    # Prompts
    "prompts": ("Costliest prompts", "开销最大的提示词"),
    "prompt": ("Prompt", "提示词"),
    "relative_duration": ("Against its iteration", "相对所在迭代"),
    "mean_duration": ("Mean duration", "平均时长"),
    "tail_trajectories": ("In the tail", "处于尾部的轨迹"),
    "critical_iterations": ("Ended last", "最后结束次数"),
    "linked": (
        "{linked:,} of {total:,} trajectories are linked to a prompt.",
        "{total:,} 条轨迹中有 {linked:,} 条关联到了提示词。",
    ),
    "prediction": (
        "Over {returns:,} returns of a prompt, the rank correlation of its duration with its next is "
        "{rank_correlation:.2f}.",
        "提示词再次被抽到共 {returns:,} 次，前后两次时长的秩相关系数为 {rank_correlation:.2f}。",
    ),
    "prompts_note": ("Whether to start long prompts first:", "是否应先调度耗时长的提示词，见"),
    # Latency
    "latencies_note": (
        "Requests of the whole run, by milliseconds on a logarithmic scale. The percentiles are exact.",
        "全部请求的分布，横轴为毫秒（对数刻度）。分位数为精确值。",
    ),
    "ttft_ms": ("Time to first token", "首 token 延迟（TTFT）"),
    "tpot_ms": ("Time per output token", "每 token 耗时（TPOT）"),
    "e2e_ms": ("Time in the engine", "引擎内总耗时"),
    "queue_ms": ("Time in the queue", "排队耗时"),
    "llm_ms": ("LLM call, as the agent saw it", "LLM 调用（智能体侧）"),
    "env_ms": ("Tool call", "工具调用"),
    # Problems
    "no_problems": ("Nothing was skipped, repaired or in doubt.", "没有被跳过、修复或存疑的数据。"),
    "problems_note": ("The full list is in", "完整列表见"),
    "kind": ("Kind", "类型"),
    "count": ("Count", "数量"),
    "message": ("Cause, and what to do", "原因与处理建议"),
    "more_files": ("and {count:,} more", "等，另有 {count:,} 个文件"),
    "example": ("Example", "示例"),
}


def in_language(language: str) -> dict[str, str]:
    return {name: chinese if language == "zh" else english for name, (english, chinese) in _WORDS.items()}
