// Every parameter, once. Config's fields, its checks, the aliases, saved models and
// docs/parameters.md all come from these rows:
//
//   PARAMETER(name, type, default, role, domain, aliases, help)
//
// A domain is an interval, which a list's items must each be in, or choices separated by "|".
// The roles are those of ParameterRole. The help of a refused parameter is the reason.
// clang-format off

SECTION("Core")
PARAMETER(objective, Name, "regression", kTraining, "", "objective_type app application loss",
  "The loss to minimise: a name, or in Python a function.")
PARAMETER(boosting, Name, "gbdt", kTraining, "gbdt|dart|rf", "boosting_type boost",
  "Plain boosting, boosting with dropped trees, or a random forest. `gbrt` and `random_forest` "
  "are other spellings, and `goss` means `gbdt` with `data_sample_strategy=goss`.")
PARAMETER(preset, Name, "none", kRun, "none|accurate", "",
  "`accurate` averages several models that stop together on held-out rows, and picks the "
  "parameters that are not set. See [preset.md](preset.md).")
PARAMETER(num_iterations, int, 100, kRun, "",
  "num_iteration n_iter num_tree num_trees num_round num_rounds nrounds num_boost_round "
  "n_estimators max_iter",
  "Rounds to train. It beats the `num_boost_round` argument. A round adds one tree per class.")
PARAMETER(learning_rate, double, 0.1, kTraining, "(0, inf)", "shrinkage_rate eta",
  "What each new tree's outputs are multiplied by.")
PARAMETER(num_leaves, int, 31, kTraining, "[2, 131072]",
  "num_leaf max_leaves max_leaf max_leaf_nodes", "The most leaves in a tree.")
PARAMETER(num_threads, int, 0, kRun, "", "num_thread nthread nthreads n_jobs",
  "0 or less takes every core that the process may use. The model does not depend on it.")
PARAMETER(device_type, Name, "cpu", kRun, "cpu|gpu|cuda", "device",
  "`cuda` and `gpu` both mean an NVIDIA GPU, which gives the same model. See [gpu.md](gpu.md).")
PARAMETER(gpu_device_id, int, -1, kRun, "[-1, inf)", "",
  "Which GPU, as CUDA numbers them. -1 means the current one.")
PARAMETER(histogram_precision, Name, kDefaultHistogramPrecision, kTraining, "fixed|double", "",
  "Sum gradients as integers, which is fastest, or as float64, which gives LightGBM's trees.")
PARAMETER(gpu_use_dp, bool, false, kTraining, "", "", "True means `histogram_precision=double`.")
PARAMETER(seed, int64_t, 0, kBins, "", "random_seed random_state",
  "If set, it gives a value to each of the six other seeds that is not.")
PARAMETER(verbosity, int, 1, kRun, "", "verbose",
  "Below 0 logs nothing, and 0 warnings. Left unset, it adds the progress bar; set to 1, "
  "information too; 2 adds details.")

SECTION("Trees")
PARAMETER(max_depth, int, -1, kTraining, "", "",
  "The most splits above a leaf. 0 or less means no limit.")
PARAMETER(min_data_in_leaf, int, 20, kTraining, "[0, inf)",
  "min_data_per_leaf min_data min_child_samples min_samples_leaf",
  "The fewest rows in a leaf, counted exactly.")
PARAMETER(min_sum_hessian_in_leaf, double, 1e-3, kTraining, "[0, inf)",
  "min_sum_hessian_per_leaf min_sum_hessian min_hessian min_child_weight",
  "The least sum of hessians in a leaf.")
PARAMETER(min_gain_to_split, double, 0, kTraining, "[0, inf)", "min_split_gain",
  "A split must gain more than this.")
PARAMETER(lambda_l1, double, 0, kTraining, "[0, inf)", "reg_alpha l1_regularization",
  "L1 penalty on leaf outputs.")
PARAMETER(lambda_l2, double, 0, kTraining, "[0, inf)", "reg_lambda lambda l2_regularization",
  "L2 penalty on leaf outputs.")
PARAMETER(max_delta_step, double, 0, kTraining, "", "max_tree_output max_leaf_output",
  "The largest size of a leaf's output before the learning rate. 0 or less means no limit.")
PARAMETER(path_smooth, double, 0, kTraining, "[0, inf)", "",
  "Pulls a leaf toward its parent's output, with the weight of this many rows.")
PARAMETER(split_residual_limit, double, 0, kTraining, "[0, inf)", "",
  "While splits are chosen, a row's residual (its gradient over its hessian) counts as at most "
  "this many times the mean size of all, so that outliers shape trees less. Leaf values still use "
  "whole residuals. 0 means no limit.")
PARAMETER(extra_trees, bool, false, kTraining, "", "extra_tree",
  "Try one random threshold for each feature, not all of them.")
PARAMETER(extra_seed, int, 6, kTraining, "", "", "Seeds `extra_trees`.")
PARAMETER(linear_tree, bool, false, kBins, "", "linear_trees",
  "Fit each leaf with a linear model of the numeric features on its path.")
PARAMETER(linear_lambda, double, 0, kTraining, "[0, inf)", "",
  "L2 penalty on the coefficients of linear leaves.")
PARAMETER(histogram_pool_size, double, -1, kRun, "", "hist_pool_size",
  "Megabytes for cached histograms; less costs time. Negative means no limit.")

SECTION("Split finders")
PARAMETER(tree_method, Name, "hist", kBins, "hist|approx|exact", "",
  "Which thresholds are tried: the bounds of the bins, quantiles weighted by the hessians, or "
  "every boundary between distinct values. `auto` means `hist`.")
PARAMETER(sketch_eps, double, 0.03, kBins, "(0, 1)", "",
  "For `approx`: the share of the hessian between one candidate and the next.")
PARAMETER(sketch_scope, Name, "tree", kTraining, "tree|node", "",
  "For `approx`: propose the candidates once for each tree, or again for each node.")
PARAMETER(grow_policy, Name, "leafwise", kTraining, "leafwise|depthwise", "",
  "Split the best leaf next, or the best of the shallowest. `lossguide` means `leafwise`.")

SECTION("Categorical splits")
PARAMETER(max_cat_to_onehot, int, 4, kTraining, "[1, inf)", "",
  "A feature with at most this many bins splits one category from the rest.")
PARAMETER(max_cat_threshold, int, 32, kTraining, "[1, inf)", "",
  "The most categories that a split sends left.")
PARAMETER(min_data_per_group, int, 100, kTraining, "[1, inf)", "",
  "The fewest rows by which one candidate set of categories differs from the last.")
PARAMETER(cat_l2, double, 10, kTraining, "[0, inf)", "",
  "Added to `lambda_l2` for splits into sets of categories.")
PARAMETER(cat_smooth, double, 10, kTraining, "[0, inf)", "",
  "Added to a category's hessian when they are ordered. Those with fewer rows go right.")

SECTION("Sampling")
PARAMETER(data_sample_strategy, Name, "bagging", kTraining, "bagging|goss", "",
  "Sample rows uniformly, or by the size of their gradients.")
PARAMETER(bagging_fraction, double, 1, kTraining, "(0, 1]", "sub_row subsample bagging",
  "The share of rows that a tree is grown on.")
PARAMETER(pos_bagging_fraction, double, 1, kTraining, "(0, 1]",
  "pos_sub_row pos_subsample pos_bagging",
  "For `binary`: the share of positive rows, in place of `bagging_fraction`.")
PARAMETER(neg_bagging_fraction, double, 1, kTraining, "(0, 1]",
  "neg_sub_row neg_subsample neg_bagging",
  "For `binary`: the share of negative rows, in place of `bagging_fraction`.")
PARAMETER(bagging_freq, int, 0, kTraining, "", "subsample_freq",
  "Rounds between new bags. 0 means not set, which is every round if a fraction is below 1. "
  "Negative turns bagging off.")
PARAMETER(bagging_by_query, bool, false, kTraining, "", "", "Sample whole queries, not rows.")
PARAMETER(bagging_seed, int, 3, kTraining, "", "bagging_fraction_seed", "Seeds bagging and GOSS.")
PARAMETER(top_rate, double, 0.2, kTraining, "[0, 1]", "",
  "GOSS keeps this share of rows, those with the largest gradients.")
PARAMETER(other_rate, double, 0.1, kTraining, "[0, 1]", "",
  "GOSS draws this share of all rows from the rest.")
PARAMETER(feature_fraction, double, 1, kTraining, "(0, 1]", "sub_feature colsample_bytree",
  "The share of features that a tree may use.")
PARAMETER(feature_fraction_bynode, double, 1, kTraining, "(0, 1]",
  "sub_feature_bynode colsample_bynode", "The share of the tree's features that a node may use.")
PARAMETER(feature_fraction_seed, int, 2, kTraining, "", "", "Seeds the sampling of features.")

SECTION("DART")
PARAMETER(drop_rate, double, 0.1, kTraining, "[0, 1]", "rate_drop",
  "The share of earlier rounds that a round drops.")
PARAMETER(max_drop, int, 50, kTraining, "", "",
  "The most rounds dropped at once. 0 or less means no limit.")
PARAMETER(skip_drop, double, 0.5, kTraining, "[0, 1]", "", "The chance that a round drops nothing.")
PARAMETER(uniform_drop, bool, false, kTraining, "", "",
  "Drop every round with the same chance, not by its weight.")
PARAMETER(xgboost_dart_mode, bool, false, kTraining, "", "",
  "Rescale the new and the dropped trees as XGBoost does.")
PARAMETER(drop_seed, int, 4, kTraining, "", "", "Seeds the dropping.")

SECTION("Constraints and penalties")
PARAMETER(monotone_constraints, Integers, {}, kTraining, "[-1, 1]",
  "mc monotone_constraint monotonic_cst",
  "By feature: 1 if the output may only rise with it, -1 if only fall, and 0 if it is free.")
PARAMETER(monotone_constraints_method, Name, "basic", kTraining, "basic|intermediate|advanced",
  "monotone_constraining_method mc_method", "Later methods are slower and give up less accuracy.")
PARAMETER(monotone_penalty, double, 0, kTraining, "[0, inf)",
  "monotone_splits_penalty ms_penalty mc_penalty",
  "Keeps splits on constrained features out of about this many levels at the top of a tree.")
PARAMETER(interaction_constraints, IntegerLists, {}, kTraining, "[0, inf)", "",
  "Lists of feature indices. The features on a path must all be in one list.")
PARAMETER(feature_contri, Numbers, {}, kTraining, "", "feature_contrib fc fp feature_penalty",
  "By feature: what its gains are multiplied by.")
PARAMETER(forcedsplits_filename, Verbatim, "", kTraining, "",
  "fs forced_splits_filename forced_splits_file forced_splits",
  "The splits that every tree makes first: an object with `feature` (a name or an index), "
  "`threshold` and optionally `left` and `right`, which are such objects too. Given inline, they "
  "land on their exact thresholds; given as the path of a JSON file, on the ends of their bins.")
PARAMETER(preferred_splits, Verbatim, "", kTraining, "", "",
  "A list of objects with `feature`, `threshold` and `weight`. That split's gain is multiplied by "
  "the weight while splits are chosen, and the model reports its true gain.")
PARAMETER(cegb_tradeoff, double, 1, kTraining, "[0, inf)", "",
  "Multiplies all three penalties of cost-effective boosting.")
PARAMETER(cegb_penalty_split, double, 0, kTraining, "[0, inf)", "",
  "The cost of a split, for each row in its leaf.")
PARAMETER(cegb_penalty_feature_lazy, Numbers, {}, kTraining, "", "",
  "By feature: its cost for each row that has not used it yet.")
PARAMETER(cegb_penalty_feature_coupled, Numbers, {}, kTraining, "", "",
  "By feature: the cost of its first use in the model.")

SECTION("Objectives")
PARAMETER(num_class, int, 1, kTraining, "[1, inf)", "num_classes",
  "The number of classes of a multiclass objective.")
PARAMETER(boost_from_average, bool, true, kTraining, "", "",
  "Start from the best constant score, not from 0.")
PARAMETER(is_unbalance, bool, false, kTraining, "", "unbalance unbalanced_sets",
  "For `binary` and `multiclassova`: weigh the rarer class up to the commoner.")
PARAMETER(scale_pos_weight, double, 1, kTraining, "(0, inf)", "",
  "For `binary` and `multiclassova`: the weight of positive rows.")
PARAMETER(sigmoid, double, 1, kTraining, "(0, inf)", "",
  "For `binary`, `multiclassova` and `lambdarank`: the slope of the logistic function.")
PARAMETER(reg_sqrt, bool, false, kTraining, "", "",
  "For regression: fit the label's signed square root, and square the prediction.")
PARAMETER(alpha, OneOrMore, OneOrMore({0.9}), kTraining, "(0, inf)", "",
  "The quantile of `quantile`, or several in ascending order. For `huber`, the residual at which "
  "it turns linear.")
PARAMETER(fair_c, double, 1, kTraining, "(0, inf)", "", "The scale of the `fair` loss.")
PARAMETER(poisson_max_delta_step, double, 0.7, kTraining, "(0, inf)", "",
  "For `poisson`: hessians are multiplied by its exponential, which shortens the steps.")
PARAMETER(tweedie_variance_power, double, 1.5, kTraining, "[1, 2)", "",
  "1 is a Poisson distribution, and near 2 a gamma.")
PARAMETER(lambdarank_truncation_level, int, 30, kTraining, "[1, inf)", "",
  "A pair counts only if one of its rows is ranked this high.")
PARAMETER(lambdarank_norm, bool, true, kTraining, "", "",
  "Normalise the gradients of each query.")
PARAMETER(lambdarank_position_bias_regularization, double, 0, kTraining, "[0, inf)", "",
  "L2 penalty on the learnt bias of each position.")
PARAMETER(label_gain, Numbers, {}, kTraining, "", "",
  "For ranking: the gain of each label. Empty means 2^label - 1, for labels up to 30.")
PARAMETER(objective_seed, int, 5, kTraining, "", "", "Seeds `rank_xendcg`.")
PARAMETER(refit_decay_rate, double, 0.9, kTraining, "[0, 1]", "",
  "The share of a leaf's old output that `refit` keeps.")

SECTION("Metrics and stopping")
PARAMETER(metric, Names, {}, kRun, "", "metrics metric_types",
  "What to measure on validation sets. Empty means the objective's own, and `None` nothing.")
PARAMETER(eval_at, Integers, Integers({1, 2, 3, 4, 5}), kRun, "[1, inf)",
  "ndcg_eval_at ndcg_at map_eval_at map_at", "The cut-offs of `ndcg` and `map`.")
PARAMETER(multi_error_top_k, int, 1, kRun, "[1, inf)", "",
  "`multi_error` counts a row as right if its class is among this many best.")
PARAMETER(auc_mu_weights, Numbers, {}, kRun, "", "",
  "For `auc_mu`: the cost of each confusion, as a flat `num_class` by `num_class` matrix.")
PARAMETER(early_stopping_round, int, 0, kRun, "",
  "early_stopping_rounds early_stopping n_iter_no_change",
  "Stop when a validation metric has not improved for this many rounds. 0 or less means never.")
PARAMETER(early_stopping_min_delta, double, 0, kRun, "[0, inf)", "",
  "The least change that counts as an improvement.")
PARAMETER(first_metric_only, bool, false, kRun, "", "", "Only the first metric can stop training.")
PARAMETER(validation_fraction, double, 0, kRun, "[0, 1)", "",
  "For `train` and the estimators: hold out this share of the rows, and stop early on them.")
PARAMETER(time_limit, double, 0, kRun, "[0, inf)", "",
  "Seconds within which training ends, with the best model so far. 0 means no limit.")
PARAMETER(snapshot_freq, int, -1, kRun, "", "save_period",
  "If positive, `train` saves the model whenever it has a multiple of this many rounds.")
PARAMETER(output_model, Verbatim, "LightGBM_model.txt", kRun, "", "model_output model_out",
  "Snapshots are saved to this path followed by `.snapshot_iter_` and the round.")
PARAMETER(saved_feature_importance_type, int, 0, kRun, "[0, 1]", "",
  "The importances in a snapshot: 0 counts splits, and 1 adds up gains.")

SECTION("Bins")
PARAMETER(max_bin, int, 255, kBins, "[2, 65535]", "max_bins", "The most bins of a numeric feature.")
PARAMETER(max_bin_by_feature, Integers, {}, kBins, "[2, 65535]", "", "`max_bin` for each feature.")
PARAMETER(min_data_in_bin, int, 3, kBins, "[1, inf)", "",
  "The fewest sampled rows in a bin. Left at its default, it never merges a feature into one bin.")
PARAMETER(bin_construct_sample_cnt, int, 200000, kBins, "[1, inf)", "subsample_for_bin",
  "How many rows are sampled to choose the bins.")
PARAMETER(data_random_seed, int, 1, kBins, "", "data_seed", "Seeds that sample.")
PARAMETER(use_missing, bool, true, kBins, "", "",
  "Learn which way missing values go. If false, NaN is zero.")
PARAMETER(zero_as_missing, bool, false, kBins, "", "",
  "Zeros, and absent entries of a sparse matrix, are missing too.")
PARAMETER(feature_pre_filter, bool, true, kBins, "", "",
  "Leave out features that `min_data_in_leaf` would never let split.")
PARAMETER(categorical_feature, Verbatim, "", kBins, "",
  "cat_feature categorical_column cat_column categorical_features",
  "The categorical columns, as `0,3` or `name:city,shop`.")
PARAMETER(forcedbins_filename, Verbatim, "", kBins, "", "",
  "A JSON file of bounds that the bins must have: a list of objects with `feature` and "
  "`bin_upper_bound`.")
PARAMETER(enable_bundle, bool, true, kRun, "", "is_enable_bundle bundle",
  "Store features that are rarely non-zero together as one. It changes speed, not the model.")
PARAMETER(max_conflict_rate, double, 0, kRun, "[0, 1]", "",
  "The share of rows on which the features of a bundle may conflict. Conflicting values are kept "
  "aside, so it changes speed, not the model.")

SECTION("Data files")
PARAMETER(header, bool, false, kFile, "", "has_header", "The first row names the columns.")
PARAMETER(label_column, Verbatim, "", kFile, "", "label",
  "The label, as an index or `name:price`. Empty means the first column.")
PARAMETER(weight_column, Verbatim, "", kFile, "", "weight",
  "The weights, by name or by an index that does not count the label.")
PARAMETER(group_column, Verbatim, "", kFile, "", "group group_id query_column query query_id",
  "The query of each row, given as `weight_column` is.")
PARAMETER(ignore_column, Verbatim, "", kFile, "", "ignore_feature blacklist",
  "Columns not to learn from, as `0,3` or `name:id,date`.")
PARAMETER(parser_config_file, Verbatim, "", kRefused, "", "",
  "There are no parser plug-ins: read the file yourself and pass the table.")

SECTION("Prediction")
PARAMETER(start_iteration_predict, int, 0, kPrediction, "", "", "As `start_iteration`.")
PARAMETER(num_iteration_predict, int, -1, kPrediction, "", "", "As `num_iteration`.")
PARAMETER(predict_raw_score, bool, false, kPrediction, "",
  "is_predict_raw_score predict_rawscore raw_score", "As `raw_score`.")
PARAMETER(predict_leaf_index, bool, false, kPrediction, "", "is_predict_leaf_index leaf_index",
  "As `pred_leaf`.")
PARAMETER(predict_contrib, bool, false, kPrediction, "", "is_predict_contrib contrib",
  "As `pred_contrib`.")
PARAMETER(predict_disable_shape_check, bool, false, kPrediction, "", "",
  "Accept any number of columns: extra ones are left out, and absent ones are zero.")
PARAMETER(pred_early_stop, bool, false, kPrediction, "", "",
  "For classifiers: stop adding trees to a row once its class is clear.")
PARAMETER(pred_early_stop_freq, int, 10, kPrediction, "[1, inf)", "",
  "Rounds between the checks of `pred_early_stop`.")
PARAMETER(pred_early_stop_margin, double, 10, kPrediction, "[0, inf)", "",
  "The lead in raw score at which a class is clear.")

SECTION("Hints")
PARAMETER(deterministic, bool, false, kHint, "", "", "Training always is.")
PARAMETER(force_col_wise, bool, false, kHint, "", "", "The layout is chosen from the data.")
PARAMETER(force_row_wise, bool, false, kHint, "", "", "The layout is chosen from the data.")
PARAMETER(is_enable_sparse, bool, true, kHint, "", "is_sparse enable_sparse sparse",
  "The layout is chosen from the data.")
PARAMETER(use_quantized_grad, bool, false, kHint, "", "", "See `histogram_precision`.")
PARAMETER(num_grad_quant_bins, int, 4, kHint, "", "", "The width is chosen for each tree.")
PARAMETER(quant_train_renew_leaf, bool, false, kHint, "", "",
  "Leaves always come from the full gradients.")
PARAMETER(stochastic_rounding, bool, true, kHint, "", "", "Gradients keep enough bits without it.")
PARAMETER(two_round, bool, false, kHint, "", "two_round_loading use_two_round_loading",
  "Reads even a small file in batches, which takes less memory and more time.")
PARAMETER(precise_float_parser, bool, false, kHint, "", "", "Numbers are always read exactly.")
PARAMETER(save_binary, bool, false, kHint, "", "is_save_binary is_save_binary_file",
  "Call `Dataset.save_binary` to keep the bins.")
PARAMETER(gpu_platform_id, int, -1, kHint, "", "", "There is one platform, CUDA.")
PARAMETER(gpu_device_id_list, Name, "", kHint, "", "",
  "Refused on a GPU: `gpu_device_id` picks the one that is used.")
PARAMETER(num_gpu, int, 1, kHint, "", "", "On a GPU, more than 1 is refused.")

SECTION("Several machines")
PARAMETER(num_machines, int, 1, kRefused, "[1, inf)", "num_machine",
  "To train on a cluster, use `leafwise.dask`, which needs no addresses.")
PARAMETER(machines, Name, "", kRefused, "", "workers nodes",
  "To train on a cluster, use `leafwise.dask`, which needs no addresses.")
PARAMETER(tree_learner, Name, "serial", kHint, "serial|feature|data|voting",
  "tree tree_type tree_learner_type",
  "All give the same model. `leafwise.dask` always shares out the rows.")
PARAMETER(top_k, int, 20, kHint, "[1, inf)", "topk", "`leafwise.dask` has no use for it.")
PARAMETER(pre_partition, bool, false, kHint, "", "is_pre_partition",
  "`leafwise.dask` has no use for it.")
PARAMETER(local_listen_port, int, 12400, kHint, "", "local_port port",
  "`leafwise.dask` has no use for it.")
PARAMETER(time_out, int, 120, kHint, "", "", "`leafwise.dask` has no use for it.")
PARAMETER(machine_list_filename, Verbatim, "", kHint, "", "machine_list_file machine_list mlist",
  "`leafwise.dask` has no use for it.")

SECTION("LightGBM's command line")
PARAMETER(task, Name, "train", kHint, "", "task_type", "The function that is called decides.")
PARAMETER(data, Verbatim, "", kHint, "", "train train_data train_data_file data_filename",
  "The `train_set` argument decides.")
PARAMETER(valid, Verbatim, "", kHint, "",
  "test valid_data valid_data_file test_data test_data_file valid_filenames",
  "The `valid_sets` argument decides.")
PARAMETER(is_provide_training_metric, bool, false, kHint, "",
  "training_metric is_training_metric train_metric",
  "Put the training set in `valid_sets` to measure it.")
PARAMETER(metric_freq, int, 1, kHint, "[1, inf)", "output_freq",
  "The `log_evaluation` callback has the period.")
PARAMETER(output_result, Verbatim, "LightGBM_predict_result.txt", kHint, "",
  "predict_result prediction_result predict_name prediction_name pred_name name_pred",
  "`predict` returns its result.")
PARAMETER(convert_model, Verbatim, "gbdt_prediction.cpp", kHint, "", "convert_model_file",
  "Only for `convert_model_language`.")
PARAMETER(convert_model_language, Name, "", kRefused, "", "",
  "Models are not converted to source code: save one and give it to treelite.")
PARAMETER(input_model, Verbatim, "", kRefused, "", "model_input model_in",
  "Pass the model as `init_model` or `model_file`.")
PARAMETER(config, Verbatim, "", kRefused, "", "config_file",
  "Configuration files are not read: pass the parameters themselves.")

#undef SECTION
#undef PARAMETER
