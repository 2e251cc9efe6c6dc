# PPO settings for RL Baselines3 Zoo, for every dsprt id:
#   python -m rl_zoo3.train --algo ppo --env dsprt/Easy-v0 --gym-packages dsprt_env \
#       --conf-file experiments/sweeps/rl-zoo.yml
dsprt/Classic-v0: &settings
  policy: MlpPolicy
  n_envs: 32
  n_timesteps: !!float 5e5
  n_steps: 128
  batch_size: 512
  n_epochs: 2
  gamma: 1.0  # the task is undiscounted
  gae_lambda: 0.7
  ent_coef: 0.02
  learning_rate: lin_0.004
  policy_kwargs: "dict(net_arch=[32, 32])"

dsprt/Fixed-v0: *settings
dsprt/Uncertain-v0: *settings
dsprt/Costly-v0: *settings
dsprt/Easy-v0: *settings
dsprt/Skewed-v0: *settings
dsprt/Memoryless-v0: *settings
dsprt/Bimodal-v0: *settings
dsprt/Long-v0: *settings
dsprt/Wald-v0: *settings
dsprt/Custom-v0: *settings
