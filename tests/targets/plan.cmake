wt_unit_test(test_plan_parts wt_plan)
wt_test_program(pack_servers wt_plan)
