wt_unit_test(test_row wt_model)
wt_unit_test(test_row_reader wt_model)
