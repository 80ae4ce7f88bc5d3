NAME example
ROWS
 N cost
 E demand0
 E demand1
 E demand2
 E demand3
 E demand4
 E demand5
 E demand6
 E demand7
 E demand8
 E demand9
 E demand10
 E demand11
 E demand12
 E demand13
 E demand14
 L capacity0
 L capacity1
 L capacity2
 L capacity3
 L capacity4
 L capacity5
COLUMNS
 open0 cost 497
 open0 capacity0 -112
 open1 cost 688
 open1 capacity1 -111
 open2 cost 515
 open2 capacity2 -114
 open3 cost 320
 open3 capacity3 -120
 open4 cost 432
 open4 capacity4 -92
 open5 cost 561
 open5 capacity5 -75
 ship0_0 cost 16
 ship0_0 demand0 1
 ship0_0 capacity0 1
 ship1_0 cost 13
 ship1_0 demand0 1
 ship1_0 capacity1 1
 ship2_0 cost 10
 ship2_0 demand0 1
 ship2_0 capacity2 1
 ship3_0 cost 16
 ship3_0 demand0 1
 ship3_0 capacity3 1
 ship4_0 cost 12
 ship4_0 demand0 1
 ship4_0 capacity4 1
 ship5_0 cost 19
 ship5_0 demand0 1
 ship5_0 capacity5 1
 ship0_1 cost 17
 ship0_1 demand1 1
 ship0_1 capacity0 1
 ship1_1 cost 5
 ship1_1 demand1 1
 ship1_1 capacity1 1
 ship2_1 cost 10
 ship2_1 demand1 1
 ship2_1 capacity2 1
 ship3_1 cost 5
 ship3_1 demand1 1
 ship3_1 capacity3 1
 ship4_1 cost 4
 ship4_1 demand1 1
 ship4_1 capacity4 1
 ship5_1 cost 20
 ship5_1 demand1 1
 ship5_1 capacity5 1
 ship0_2 cost 18
 ship0_2 demand2 1
 ship0_2 capacity0 1
 ship1_2 cost 20
 ship1_2 demand2 1
 ship1_2 capacity1 1
 ship2_2 cost 5
 ship2_2 demand2 1
 ship2_2 capacity2 1
 ship3_2 cost 10
 ship3_2 demand2 1
 ship3_2 capacity3 1
 ship4_2 cost 4
 ship4_2 demand2 1
 ship4_2 capacity4 1
 ship5_2 cost 3
 ship5_2 demand2 1
 ship5_2 capacity5 1
 ship0_3 cost 16
 ship0_3 demand3 1
 ship0_3 capacity0 1
 ship1_3 cost 18
 ship1_3 demand3 1
 ship1_3 capacity1 1
 ship2_3 cost 4
 ship2_3 demand3 1
 ship2_3 capacity2 1
 ship3_3 cost 12
 ship3_3 demand3 1
 ship3_3 capacity3 1
 ship4_3 cost 14
 ship4_3 demand3 1
 ship4_3 capacity4 1
 ship5_3 cost 11
 ship5_3 demand3 1
 ship5_3 capacity5 1
 ship0_4 cost 7
 ship0_4 demand4 1
 ship0_4 capacity0 1
 ship1_4 cost 18
 ship1_4 demand4 1
 ship1_4 capacity1 1
 ship2_4 cost 16
 ship2_4 demand4 1
 ship2_4 capacity2 1
 ship3_4 cost 15
 ship3_4 demand4 1
 ship3_4 capacity3 1
 ship4_4 cost 17
 ship4_4 demand4 1
 ship4_4 capacity4 1
 ship5_4 cost 9
 ship5_4 demand4 1
 ship5_4 capacity5 1
 ship0_5 cost 18
 ship0_5 demand5 1
 ship0_5 capacity0 1
 ship1_5 cost 1
 ship1_5 demand5 1
 ship1_5 capacity1 1
 ship2_5 cost 3
 ship2_5 demand5 1
 ship2_5 capacity2 1
 ship3_5 cost 13
 ship3_5 demand5 1
 ship3_5 capacity3 1
 ship4_5 cost 1
 ship4_5 demand5 1
 ship4_5 capacity4 1
 ship5_5 cost 20
 ship5_5 demand5 1
 ship5_5 capacity5 1
 ship0_6 cost 11
 ship0_6 demand6 1
 ship0_6 capacity0 1
 ship1_6 cost 8
 ship1_6 demand6 1
 ship1_6 capacity1 1
 ship2_6 cost 11
 ship2_6 demand6 1
 ship2_6 capacity2 1
 ship3_6 cost 3
 ship3_6 demand6 1
 ship3_6 capacity3 1
 ship4_6 cost 7
 ship4_6 demand6 1
 ship4_6 capacity4 1
 ship5_6 cost 19
 ship5_6 demand6 1
 ship5_6 capacity5 1
 ship0_7 cost 8
 ship0_7 demand7 1
 ship0_7 capacity0 1
 ship1_7 cost 5
 ship1_7 demand7 1
 ship1_7 capacity1 1
 ship2_7 cost 18
 ship2_7 demand7 1
 ship2_7 capacity2 1
 ship3_7 cost 15
 ship3_7 demand7 1
 ship3_7 capacity3 1
 ship4_7 cost 3
 ship4_7 demand7 1
 ship4_7 capacity4 1
 ship5_7 cost 3
 ship5_7 demand7 1
 ship5_7 capacity5 1
 ship0_8 cost 17
 ship0_8 demand8 1
 ship0_8 capacity0 1
 ship1_8 cost 16
 ship1_8 demand8 1
 ship1_8 capacity1 1
 ship2_8 cost 4
 ship2_8 demand8 1
 ship2_8 capacity2 1
 ship3_8 cost 10
 ship3_8 demand8 1
 ship3_8 capacity3 1
 ship4_8 cost 18
 ship4_8 demand8 1
 ship4_8 capacity4 1
 ship5_8 cost 10
 ship5_8 demand8 1
 ship5_8 capacity5 1
 ship0_9 cost 18
 ship0_9 demand9 1
 ship0_9 capacity0 1
 ship1_9 cost 11
 ship1_9 demand9 1
 ship1_9 capacity1 1
 ship2_9 cost 18
 ship2_9 demand9 1
 ship2_9 capacity2 1
 ship3_9 cost 7
 ship3_9 demand9 1
 ship3_9 capacity3 1
 ship4_9 cost 20
 ship4_9 demand9 1
 ship4_9 capacity4 1
 ship5_9 cost 18
 ship5_9 demand9 1
 ship5_9 capacity5 1
 ship0_10 cost 10
 ship0_10 demand10 1
 ship0_10 capacity0 1
 ship1_10 cost 15
 ship1_10 demand10 1
 ship1_10 capacity1 1
 ship2_10 cost 3
 ship2_10 demand10 1
 ship2_10 capacity2 1
 ship3_10 cost 20
 ship3_10 demand10 1
 ship3_10 capacity3 1
 ship4_10 cost 13
 ship4_10 demand10 1
 ship4_10 capacity4 1
 ship5_10 cost 11
 ship5_10 demand10 1
 ship5_10 capacity5 1
 ship0_11 cost 8
 ship0_11 demand11 1
 ship0_11 capacity0 1
 ship1_11 cost 10
 ship1_11 demand11 1
 ship1_11 capacity1 1
 ship2_11 cost 6
 ship2_11 demand11 1
 ship2_11 capacity2 1
 ship3_11 cost 7
 ship3_11 demand11 1
 ship3_11 capacity3 1
 ship4_11 cost 6
 ship4_11 demand11 1
 ship4_11 capacity4 1
 ship5_11 cost 2
 ship5_11 demand11 1
 ship5_11 capacity5 1
 ship0_12 cost 9
 ship0_12 demand12 1
 ship0_12 capacity0 1
 ship1_12 cost 16
 ship1_12 demand12 1
 ship1_12 capacity1 1
 ship2_12 cost 3
 ship2_12 demand12 1
 ship2_12 capacity2 1
 ship3_12 cost 3
 ship3_12 demand12 1
 ship3_12 capacity3 1
 ship4_12 cost 5
 ship4_12 demand12 1
 ship4_12 capacity4 1
 ship5_12 cost 5
 ship5_12 demand12 1
 ship5_12 capacity5 1
 ship0_13 cost 3
 ship0_13 demand13 1
 ship0_13 capacity0 1
 ship1_13 cost 18
 ship1_13 demand13 1
 ship1_13 capacity1 1
 ship2_13 cost 13
 ship2_13 demand13 1
 ship2_13 capacity2 1
 ship3_13 cost 17
 ship3_13 demand13 1
 ship3_13 capacity3 1
 ship4_13 cost 9
 ship4_13 demand13 1
 ship4_13 capacity4 1
 ship5_13 cost 17
 ship5_13 demand13 1
 ship5_13 capacity5 1
 ship0_14 cost 7
 ship0_14 demand14 1
 ship0_14 capacity0 1
 ship1_14 cost 19
 ship1_14 demand14 1
 ship1_14 capacity1 1
 ship2_14 cost 14
 ship2_14 demand14 1
 ship2_14 capacity2 1
 ship3_14 cost 19
 ship3_14 demand14 1
 ship3_14 capacity3 1
 ship4_14 cost 9
 ship4_14 demand14 1
 ship4_14 capacity4 1
 ship5_14 cost 15
 ship5_14 demand14 1
 ship5_14 capacity5 1
RHS
 rhs demand0 11
 rhs demand1 13
 rhs demand2 15
 rhs demand3 24
 rhs demand4 6
 rhs demand5 20
 rhs demand6 12
 rhs demand7 15
 rhs demand8 8
 rhs demand9 23
 rhs demand10 23
 rhs demand11 24
 rhs demand12 6
 rhs demand13 12
 rhs demand14 20
BOUNDS
 UI bound open0 1
 UI bound open1 1
 UI bound open2 1
 UI bound open3 1
 UI bound open4 1
 UI bound open5 1
ENDATA
