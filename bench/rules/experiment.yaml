# The user is looked up, which is the costlier kind of experiment to judge.
params: {uid: text, region: text, seconds: number}
sources:
  account: {type: text, key: "account_{params.uid}"}
  hot: {type: list, key: hot}
events: {shown: [], watch: [], dislike: []}
journal: {keep: 90d}
experiments:
  ranking:
    by: account
    arms: {control: 50, same: 25, new: 25}
    goals:
      watched: {any: watch}
      watches: {count: watch}
      minutes: {sum: params.seconds / 60, of: watch}
      click_rate: {count: watch, per: shown}
      dislikes: {count: dislike, per: pages, less_is_better: true}
scenes:
  home:
    recall: [hot]
    steps: [{limit: 20, when: experiments.ranking == "new"}]
